/* workroom.h: the CLI's directories under HUTCH_HOME/client/projects. Whoever uses one holds a lock
 * on it, so one that is unlocked, and that the daemon does not name as a baseline, is litter. */
#pragma once

#include "cli/conn.h"

#define AUTO_WORKROOM __attribute__((cleanup(workroom_close)))

enum { WORKROOM_NAME_SIZE = 33 };

/* Start one zeroed. */
struct workroom {
    char name[WORKROOM_NAME_SIZE]; /* empty while it is not open */
    char *path;
    int fd;
    bool keep; /* when it is closed */
};

/* A descriptor of the directory that holds them all; -1 if there is none yet. */
int workrooms_open(void);
int workroom_make(struct workroom *out, struct err *e);
/* One that is kept. ERR_NOT_FOUND if it is not there. */
int workroom_open(const char *name, struct workroom *out, struct err *e);
void workroom_close(struct workroom *room);
/* Removes the litter. Failures are left for the next time. */
void workrooms_tidy(struct conn *conn);
