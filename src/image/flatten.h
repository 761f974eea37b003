/* flatten.h: a whole root file system as the members of a tar archive. */
#pragma once

#include "image/packer.h"

/* A tree, laid over the `host` image; either may be -1. Of the host's files it takes only those
 * that everyone may read, and gives them to root. So it does the tree's, with `owners_lost`. */
int flatten(struct packer *p, int tree_fd, int host_fd, bool owners_lost, struct err *e);
