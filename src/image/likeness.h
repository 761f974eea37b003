/* likeness.h: whether a box's file is as its image has it. Private to difference.c. */
#pragma once

#include "image/sighting.h"

/* Whether two overlays show one and the same file of a lower layer. It may wrongly say no. */
bool likeness_is_same_file(const struct sighting *a, const struct sighting *b);
/* Whether they agree in all that an image keeps; for directories, in all but time and contents. */
bool likeness_is_alike(const struct sighting *a, const struct sighting *b);
/* Whether a box would read this content at path, following links. */
bool likeness_root_holds(int root_fd, const char *path, struct slice content);
