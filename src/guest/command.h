/* command.h: a process that the host started and knows by number: its job, its stdio, its timeout,
 * and the record of its exit. */
#pragma once

#include "guest/footprint.h"
#include "guest/input.h"
#include "guest/job.h"
#include "guest/output.h"

#include <sys/ioctl.h>

enum command_phase {
    COMMAND_STARTING,
    COMMAND_RUNNING,
    COMMAND_DRAINING, /* the main process has ended; others may still be writing */
    COMMAND_FINISHED,
};

struct command {
    uint64_t number;
    enum command_phase phase;
    struct job *job; /* NULL once all its processes are gone */
    struct input input;
    struct output output;
    int terminal; /* until the main process ends */
    struct shell_run *shell;
    struct stream_group watchers; /* woken at each change of phase, and when the job is gone */

    pid_t pid;
    int status;
    uint64_t peak_memory;
    int64_t started_at, duration;
    bool timed_out, was_reprieved, shell_restarted;
    struct buf denials; /* GF_DENIAL fields, which blame.h looks after */
    struct footprint footprint;

    struct timer wake;
    struct timer deadline; /* the timeout, and then the end of draining */
    TAILQ_ENTRY(command) link;
};

/* Takes GUEST_START's fields. If it later fails to start, its streams get the error and the command
 * is forgotten. */
struct command *command_start(struct slice request, struct err *e);
/* By the request's GF_PROCESS. */
struct command *command_find(struct slice request, struct err *e);
/* The first if c is NULL, and NULL after the last. Finished ones come in the order of their ends.
 */
struct command *command_after(const struct command *c);
/* To a new host, by a GF_KEEP. If that is empty it runs on, but can no longer be found. */
void command_hand_over(struct command *c, struct slice keep);
size_t commands_unfinished(void);
/* From GF_ROWS and GF_COLS. */
int command_terminal_size(struct slice request, struct winsize *out, struct err *e);
