/* yard.h: a directory in TMPDIR for a target that writes files, with something to keep out of. */
#pragma once

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { NOBODY = 65534 };

/* It holds `outside`, a file `outside/f`, and what the target makes. */
static int yard = -1;

static inline void must(bool succeeded)
{
    if (!succeeded) {
        perror("cannot prepare the fuzzer's directory");
        abort();
    }
}

/* Returns its path, for the caller to free. */
static inline char *yard_make(void)
{
    must(getenv("TMPDIR"));
    char *path = mem_format("%s/yard-XXXXXX", getenv("TMPDIR"));
    must(mkdtemp(path));
    yard = dir_open(AT_FDCWD, path);
    AUTO_FD int outside = dir_make_path(yard, "outside", 0755);
    must(file_create(outside, "f", 0644, slice_str("kept")) == 0);
    return path;
}
