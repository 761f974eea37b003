/* host_command.h: running a command of the owner's on the host, to make or revoke a secret. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct host_command {
    char **argv; /* the first is an absolute path */
    char **environment;
    int64_t patience_ms;
    struct slice input;
};

/* Runs it in /, with no shell and no terminal, and then ends its process group. Its stdout goes to
 * `output`, less a final line end, and must fit; NULL discards it. A failure quotes the last line
 * of its stderr, unless that holds the input or the output. */
int host_command_run(const struct host_command *command, struct buf *output, struct err *e);
