/* memory.h: what agents remember from one box to the next. */
#pragma once

#include "daemon/core/box.h"

void memory_start(void);
/* The MCP definitions of the memory tools that this box has, perhaps none. */
json_t *memory_tools(const struct box *box);
/* A call of one of those. Returns its result, an object. */
json_t *memory_call_tool(struct box *box, const char *tool, const json_t *arguments, struct err *e);
/* Before a loop outside the box calls any tool as the box. The host cannot see what that has read.
 */
void memory_note_outside_call(struct box *box, const char *tool);
