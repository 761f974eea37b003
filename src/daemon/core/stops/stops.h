/* stops.h: scopes in which nothing may run. */
#pragma once

#include "daemon/core/box.h"

/* Rung when a stop has been made or lifted. */
extern struct bell stops_changed;

void stops_start(void);
/* Fails if this box may not call this tool, which is named as SERVER.TOOL, because of a stop. */
int stop_check_tool(const struct box *box, const char *tool, struct err *e);
