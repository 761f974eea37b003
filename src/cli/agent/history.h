/* history.h: an agent's sessions, carried from one box to the next on the same project.
 *
 * They are hostile bytes, and the host never looks inside. It keeps plain files alone, side by side
 * under their percent-encoded paths, so no name among them means anything to a tool on the host.
 * Runs at the same time share the store, and each writes only what its own box has changed. */
#pragma once

#include "cli/conn.h"

#define AUTO_HISTORY __attribute__((cleanup(history_close)))
#define HISTORY_INIT ((struct history){.fd = -1})

struct history {
    const json_t *paths; /* the row's `history` */
    char *path;
    int fd;
    json_t *known;  /* {NAME: [size, mtime]}: what this box was given, or has given */
    uint64_t bytes; /* of those */
};

int history_open(const char *agent, const json_t *row, const char *project, struct history *out,
                 struct err *e);
/* Adds it to an archive that box_home_begin() has begun. */
int history_restore(struct conn *conn, struct history *h, struct err *e);
/* Takes over what the box has added, changed and removed since the last call. */
int history_save(struct conn *conn, const char *box, const char *home, struct history *h,
                 struct err *e);
void history_close(struct history *h);
