/* atomic_file.h: a file that takes its name in one step, once it is whole. Where the file system
 * has unnamed files, even a killed writer leaves nothing behind. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

struct atomic_file {
    int fd;     /* write here */
    int dir_fd; /* borrowed */
    char temporary[48];
};

#define AUTO_ATOMIC_FILE __attribute__((cleanup(atomic_file_drop)))
#define ATOMIC_FILE_INIT                                                                           \
    {                                                                                              \
        .fd = -1, .dir_fd = -1                                                                     \
    }

/* `shown` is the path to name in an error. */
int atomic_file_begin(struct atomic_file *f, int dir_fd, const char *shown, struct err *e);
/* Sets exactly this mode, then replaces name in the directory without following it. */
int atomic_file_commit(struct atomic_file *f, const char *name, mode_t mode, const char *shown,
                       struct err *e);
/* Closes the file, and removes it unless it was committed. */
void atomic_file_drop(struct atomic_file *f);
