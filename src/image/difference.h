/* difference.h: the layer that turns a box's image into the box's files. Those are hostile, and
 * lie still. No link is followed, and what hutch itself put there is left out. */
#pragma once

#include "image/packer.h"

struct difference {
    bool owners_lost;  /* the image's files have all been given to the box's user */
    bool only_own;     /* instead, just what is otherwise left out: hutch's files, as they are */
    struct ext4 *disk; /* a microVM's, or NULL */
    /* Unless they are 0. A hostile kernel can claim far more than its disk holds. */
    uint64_t max_size, max_names;
};

/* Reads the SUBJECT_ paths of wire/image.h. Adds nothing if nothing differs. */
int difference_pack(struct packer *p, const struct difference *how, struct err *e);
