/* sandbox.h: the processes of the warden's one sandbox, and the one way to wait for anything.
 * Deadlines are in clock_steady_ms(). */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <limits.h>
#include <sys/types.h>

struct sandbox {
    const struct driver *driver;
    /* As in WARDEN_START. */
    char program[PATH_MAX];
    char version[128];
    uint64_t memory, cpus;
    bool emulated, durable;
    struct buf live; /* its WF_LIVE fields */

    bool outgrew_memory;
    pid_t pid;      /* its main process, or 0 if it has none */
    int steward_fd; /* the sandbox's end of the steward's channel, new for each start */
    int output_fd;  /* whatever is written here may be quoted in errors */
};

int sandbox_init(struct sandbox *s, struct err *e);

/* Starts the main process, with fds[i] as its descriptor i and no others; -1 stands for an empty
 * input. Its environment is fixed. `prepare`, if any, runs in the child first. */
enum { SANDBOX_MAX_FDS = 32 };
int sandbox_spawn(struct sandbox *s, const char *const argv[], const int *fds, size_t count,
                  int (*prepare)(struct err *e), struct err *e);
/* Runs another program in the same way, to its end, which must be a success. The main process may
 * end meanwhile. `doing` completes "could not ...". */
int sandbox_run(struct sandbox *s, const char *const argv[], const char *doing, int64_t deadline,
                struct err *e);

/* Returns 1 when fd has one of poll()'s events, and 0 at the deadline; fd may be -1. It is an error
 * if the main process ends meanwhile. If the keeper goes, the warden exits. */
int sandbox_wait(struct sandbox *s, int fd, short events, int64_t deadline, struct err *e);
/* Kills and reaps all of its processes. There may be none. */
void sandbox_end(struct sandbox *s);
/* An error of the formatted cause, followed by the sandbox's last output. Always returns -1. */
int sandbox_fail(struct sandbox *s, struct err *e, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
