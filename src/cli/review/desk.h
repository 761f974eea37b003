/* desk.h: the private places of diff and apply, beneath HUTCH_HOME/client/review. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#define DESK "client/review"

/* A directory of one command's own. Start one as `{.fd = -1}`. */
struct scratch {
    int fd;
    char name[17];
};

/* Opens DESK/name, making it if need be. */
int desk_open(const char *name, struct err *e);
/* Replaces a file in one step and durably. Sets errno. */
int desk_write(int dir_fd, const char *name, struct slice content);
/* Copies from one descriptor's position to its end. Sets errno. */
int desk_copy(int from_fd, int to_fd);

/* Also removes those that killed commands have left. */
int scratch_open(struct scratch *out, struct err *e);
/* A new, empty file for reading and writing. With no name, it is gone once it is closed. */
int scratch_file(const struct scratch *scratch, const char *name, struct err *e);
/* A file with a copy of what from_fd reads; if that is -1, an empty one. */
int scratch_fill(const struct scratch *scratch, const char *name, int from_fd, struct err *e);
void scratch_close(struct scratch *scratch);
