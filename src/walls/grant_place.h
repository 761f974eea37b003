/* grant_place.h: the place in a box's tree where an input goes. No link is followed on the way and
 * nothing but a directory is opened, so the place is in the box and stalls nobody, whatever its
 * tree holds. `user` is GUEST_UID as the caller sees it. Failures return -1 and set errno. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

enum grant_shape { GRANT_FILE, GRANT_DIRECTORY, GRANT_SCRATCH };

/* Makes and opens path beneath top_fd. A directory that it makes is the user's; one that was there,
 * such as /root, can be searched afterwards. */
int grant_place_make_way(int top_fd, struct slice path, uid_t user);
/* Returns a descriptor of the mount point for `target`, an absolute path in the box. */
int grant_place_make(int root_fd, const char *target, enum grant_shape shape, uid_t user);
/* Returns a detached overlay with these options, whose changes are kept in the directory `scratch`
 * under a name that depends only on the target: a box made from a snapshot finds them again. */
int grant_place_overlay(const char *scratch, const char *target, const char *options, uid_t user);
