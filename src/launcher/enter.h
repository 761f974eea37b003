/* enter.h: the first moments of a box's PID 1. It starts with its maker's rights in fresh
 * namespaces, builds the box around itself, gives those rights up and becomes the guest; or it
 * builds a jail, and becomes the warden. */
#pragma once

#include "launcher/launch.h"

/* The descriptors that come with its report. A jail has only the first. */
enum { ENTER_ROOT_FD, ENTER_MEMINFO_FD, ENTER_FD_COUNT };
/* The inner ends that it passes on. A container has only the first two. */
enum { ENTER_CONTROL, ENTER_DOOR, ENTER_WARDEN_LINK, ENTER_CHANNEL_COUNT };

/* Sends on report_fd a message with LF_HAS_WRITABLE_USR, LF_HAS_REDIRECT and those descriptors,
 * then nothing more unless an error; report_fd closes when the program has started. */
__attribute__((noreturn)) void enter_box(const struct launch *launch, const int *channels,
                                         int report_fd);
/* One of its last steps: takes this id in the box's user namespace, where there is a choice, and
 * keeps only these capabilities. */
int enter_as(const struct launch *launch, uid_t id, uint64_t caps, struct err *e);
