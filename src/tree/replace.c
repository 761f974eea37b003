#include "tree/replace.h"

#include "base/random.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void replace_temporary_name(char out[REPLACE_NAME_SIZE])
{
    char random[25];
    random_hex(random, sizeof random);
    snprintf(out, REPLACE_NAME_SIZE, ".hutch-%s", random);
}

int replace_with(int dir_fd, const char *name, replace_maker *make, const void *context)
{
    if (make(dir_fd, name, context) == 0)
        return 0;
    if (errno != EEXIST)
        return -1;
    char temporary[REPLACE_NAME_SIZE];
    replace_temporary_name(temporary);
    if (make(dir_fd, temporary, context) < 0)
        return -1;
    int result = renameat(dir_fd, temporary, dir_fd, name);
    int saved = errno;
    /* Also after success: a rename between two links to one file leaves both. */
    unlinkat(dir_fd, temporary, 0);
    errno = saved;
    return result;
}
