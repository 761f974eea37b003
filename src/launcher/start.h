/* start.h: bringing one box up, in its keeper. The calls are in their order. What a failure leaves
 * behind is for destroy() to remove. */
#pragma once

#include "launcher/launch.h"

struct started {
    pid_t guest;     /* or the warden; set as soon as it exists, even if the start then fails */
    int guest_fd;    /* its pidfd */
    int channels[2]; /* the host's ends: control and door */
    int warden_fd;   /* the keeper's end of that link, or -1 */
    int meminfo_fd, root_fd;
    bool writable_usr, redirects;
};

#define STARTED_INIT                                                                               \
    ((struct started){                                                                             \
        .guest_fd = -1, .channels = {-1, -1}, .warden_fd = -1, .meminfo_fd = -1, .root_fd = -1})

/* Once the launch has its image: settles which ids it gets. It changes nothing. */
int start_choose_ids(struct launch *launch, struct err *e);
/* Makes the cgroups, the layer and the user namespace. */
int start_prepare(struct launch *launch, struct err *e);
/* Starts the guest or the warden. Gives up when stop_fd becomes readable. */
int start_first_process(const struct launch *launch, int stop_fd, struct started *out,
                        struct err *e);
/* Leaves the keeper only what it needs to watch and end this one box. */
int start_confine_keeper(struct launch *launch, const struct started *box, struct err *e);
/* Once that process has ended. */
void start_close(struct started *box);
