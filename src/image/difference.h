/* difference.h: the layer that turns a box's image into the box's files. Those are hostile, and
 * lie still. No link is followed, and what hutch itself put there is left out. */
#pragma once

#include "image/packer.h"

/* Reads the SUBJECT_ paths of wire/image.h. With `owners_lost`, the image's files have all been
 * given to the box's user. Adds nothing if nothing differs. */
int difference_pack(struct packer *p, bool owners_lost, struct err *e);
