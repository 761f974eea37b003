#include "gate/brokering/brokering.h"

void brokering_follow(const json_t *order, int *fd)
{
    (void)order, (void)fd;
}
