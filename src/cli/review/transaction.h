/* transaction.h: a journal's steps, all or none. If the command is killed, a guardian process puts
 * things right at once; if that is killed too, the next command does. */
#pragma once

#include "cli/review/journal.h"

struct transaction {
    int root_fd;
    struct journal *journal; /* with its directory and steps */
    /* Makes each step's new file under its temporary name, on disk, and completes its stamp. */
    int (*stage)(struct transaction *t, struct err *e);
    /* Called with every step made: the last thing whose failure undoes them. */
    int (*confirm)(struct transaction *t, struct err *e);
    void *context;
};

/* Finishes or undoes each apply that was interrupted, with a note. */
void apply_recover(void);
/* Waits for other applies, and recovers. The turn lasts until the descriptor is closed. */
int transaction_take_turn(struct err *e);
/* On failure the project is as it was, unless the error says otherwise. */
int transaction_run(int turn_fd, struct transaction *t, struct err *e);

/* Holds back Ctrl-C and its like, so that they take effect only where the project is whole. */
void interrupts_hold(void);
/* An error if one is waiting. */
int interrupts_check(struct err *e);
/* One that is waiting ends the process. */
void interrupts_release(void);
