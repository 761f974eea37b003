/* session.h: a session is a persistent shell, and a process that does nothing but stand for it. The
 * tags of that process and of the session's commands are all the state there is, so a session
 * outlasts the daemon and ends with its box's processes. A box has few shells and frees none, so
 * their names are numbers that are used again. */
#pragma once

#include "daemon/core/process.h"

struct session {
    uint32_t process;
    uint64_t shell;
    char command_tag[64];
};

/* Whether this running process stands for a session. The name borrows from it. */
bool session_read(const struct process *p, struct session *out, struct slice *name);
int session_find(const struct box *box, const char *wanted, struct session *out, struct err *e);

/* The Command that makes one. It must be started at once, before another can take its shell. */
json_t *session_opening(const struct box *box, const char *name, struct err *e);
/* The Command that runs shell text in one. */
json_t *session_command(const struct box *box, const struct session *session, const char *text);
