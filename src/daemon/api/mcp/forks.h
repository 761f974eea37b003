/* forks.h: the forks that a model has made of a served box. A label marks them, so they are known
 * to the next daemon too. */
#pragma once

#include "daemon/core/box.h"

/* Its value is the served box's id. */
#define MCP_FORK_LABEL "hutch.mcp"

/* NULL unless it is one of them. */
struct box *mcp_find_fork(const struct box *served, const char *id);
/* The ids of those that are alive. */
json_t *mcp_list_forks(const struct box *served);
/* For when the served box has lost a grant. Its user may not know of the forks, which still have
 * it. */
void mcp_end_forks(const struct box *served);
/* From now on, each is removed when its served box ends. Call it once the old boxes are adopted. */
void mcp_watch_forks(void);
