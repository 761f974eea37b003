/* relay.h: a process in a box as if it ran here. The calling thread prints its output, a second
 * feeds its stdin and a third passes signals on, so that a blocked one never holds up the others.
 * On a terminal, a fourth tells of requests for approval.
 * There is one relay in a process's life; its threads end with the process. */
#pragma once

#include "cli/api.h"

struct relay_request {
    struct process_ref process;
    int signal_fd; /* from signals_catch() */
    bool tty;
    bool has_stdin;
    bool gather;
    bool attached;       /* it is not ours: we leave, rather than signal or kill it */
    bool ignores_term;   /* an interactive shell, so TERM is passed on as HUP */
    struct conn *holder; /* an ephemeral box's connection, which we take over; or NULL */
};

/* Returns the result, with the terminal restored. If our output fails, a process of ours is killed.
 * Detaching does not return. */
json_t *relay_run(struct conn *conn, const struct relay_request *request, struct err *e);
/* Starts a Command in a box, catches signals and completes the request for relay_run(). */
int relay_start(struct conn *conn, const char *box, const json_t *command,
                struct relay_request *request, struct err *e);
/* Does both, and reports the result; returns the status to exit with. */
int relay_exec(struct conn *conn, const char *box, const json_t *command,
               struct relay_request request, struct err *e);
