/* layer_file.h: making one member of a layer, at a name that is free. Private to layer.c. */
#pragma once

#include "image/layer.h"

/* A regular file, a symbolic link or a FIFO; or a directory, which may be there already. */
int layer_file_make(struct layer_target *target, struct members *m, int dir_fd, const char *name,
                    struct err *e);
