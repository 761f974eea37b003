#include "daemon/core/timeline/timeline.h"

void timeline_start(void)
{
}
