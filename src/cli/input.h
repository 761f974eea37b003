/* input.h: reading the whole of a small file that the caller named, which may be a pipe. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* More than out's ceiling is an error. `name` is for errors. */
int input_read(int fd, const char *name, struct buf *out, struct err *e);
int input_read_file(const char *path, struct buf *out, struct err *e);
