/* children.h: the processes that the guest forks, and those that it inherits as PID 1. */
#pragma once

#include "base/err.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

/* One that the workload stops is continued; one that it keeps stopping is killed. */
struct child {
    pid_t pid; /* 0 once it has been reaped or forgotten */
    unsigned stops;
    LIST_ENTRY(child) link;
};

typedef void orphan_handler(pid_t pid, int status, uint64_t peak_memory);

int children_init(orphan_handler *orphan_ended);
/* Whether any process but the guest is left, unreaped ones included. */
bool children_exist(void);

/* Like fork(). The child has every signal blocked, and no descriptor above 2 but keep_fd. */
pid_t child_fork(struct child *c, int keep_fd, struct err *e);
/* Kills it unless it has been reaped, and lets go of c. */
void child_end(struct child *c);
/* Describes errnum, from a fork or from making descriptors. Always returns -1. */
int child_explain_failure(int errnum, struct err *e);
