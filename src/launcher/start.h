/* start.h: bringing one box up, in its keeper. */
#pragma once

#include "launcher/launch.h"

struct started {
    pid_t guest;     /* set as soon as it exists, even if the start then fails */
    int guest_fd;    /* its pidfd */
    int channels[2]; /* the host's ends: control and door */
    int meminfo_fd, root_fd;
    bool writable_usr, redirects;
};

/* Gives up when stop_fd becomes readable. What a failure leaves behind is for destroy() to remove.
 */
int start_box_here(struct launch *launch, int stop_fd, struct started *out, struct err *e);
/* Leaves the keeper only what it needs to watch and end this one box. */
int start_confine_keeper(const struct launch *launch, const struct started *box, struct err *e);
