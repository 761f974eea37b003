/* build.h: images from Dockerfiles, and the one that hutch ships. */
#pragma once

#include "cli/command.h"

extern const struct command COMMAND_IMAGE_BUILD;

/* Builds `base` after saying so, unless another caller does meanwhile. It writes only to stderr. Of
 * the caller's options it heeds --ca, --plain-http and --quiet. */
int build_shipped(const char *name, const struct args *args, struct conn *conn, bool quiet,
                  struct err *e);
