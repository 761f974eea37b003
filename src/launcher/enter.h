/* enter.h: the first moments of a box's PID 1. It starts with its maker's rights in fresh
 * namespaces, builds the box around itself, gives those rights up and becomes the guest. */
#pragma once

#include "launcher/launch.h"

/* The descriptors that come with its report. */
enum { ENTER_MEMINFO_FD, ENTER_ROOT_FD, ENTER_FD_COUNT };

/* Sends on report_fd a message with LF_HAS_WRITABLE_USR, LF_HAS_REDIRECT and those descriptors,
 * then nothing more unless an error; report_fd closes when the guest has started. */
__attribute__((noreturn)) void enter_box(const struct launch *launch, const int channels[2],
                                         int report_fd);
