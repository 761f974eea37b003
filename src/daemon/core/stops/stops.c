#include "daemon/core/stops/stops.h"

struct bell stops_changed;

void stops_start(void)
{
}

int stop_check_tool(const struct box *box, const char *tool, struct err *e)
{
    (void)box, (void)tool, (void)e;
    return 0;
}
