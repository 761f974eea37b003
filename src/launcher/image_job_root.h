/* image_job_root.h: the file tree that an image helper is shut into. */
#pragma once

#include "launcher/host.h"
#include "wire/image.h"

struct image_launch {
    const struct host *host;
    enum image_job kind;
    enum image_ids ids;
    int link_fd;
    int userns_fd; /* root's helper enters it; otherwise -1, and we are in it already */
    uid_t first_id;
};

/* In a new mount namespace. Ends with that tree as the working directory. */
int image_job_build_root(struct image_launch *job, struct slice request, struct err *e);
