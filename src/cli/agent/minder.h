/* minder.h: a thread that looks after a box while its agent runs. It passes a renewed login on, and
 * saves the history now and then, for the sake of a box that ends without warning. It is silent,
 * since the terminal is the agent's. */
#pragma once

#include "cli/agent/history.h"
#include "cli/agent/login.h"

#include <pthread.h>

/* What the first four point to is the thread's until it is stopped. */
struct minder {
    const char *box, *home;
    struct login *login;
    struct history *history;
    int stop_fd;
    pthread_t thread;
};

int minder_start(struct minder *m, struct err *e);
void minder_stop(struct minder *m);
