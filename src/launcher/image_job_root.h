/* image_job_root.h: the file tree that an image helper is shut into. */
#pragma once

#include "launcher/source.h"
#include "wire/image.h"

struct image_launch {
    const struct host *host;
    enum image_job kind;
    enum image_ids ids;
    int link_fd;
    int userns_fd;         /* root's helper enters it; otherwise -1, and we are in it already */
    struct source subject; /* held until the helper has gone */
    char snapshot[SNAPSHOT_ID_SIZE]; /* that an export reads or an import makes, or empty */
    int arrival_fd;                  /* holds the lock of the latter, or is -1 */
};

/* Moves to a new mount namespace, with that tree as the working directory. Sets root's userns_fd.
 */
int image_job_build_root(struct image_launch *job, struct err *e);
