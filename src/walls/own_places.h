/* own_places.h: what hutch makes in a box's tree before the guest runs, whatever the image or an
 * earlier box has left there. The tree is hostile, so no link leads out of it. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

#define OWN_RESOLVER "nameserver 127.0.0.1\n" /* every box's /etc/resolv.conf: the guest */

struct own_places {
    const char *name;    /* the box's id */
    bool is_host;        /* the `host` image lies at the bottom */
    uid_t user;          /* GUEST_UID, as the caller sees it */
    bool poses_as_roots; /* the user owns every file: without write bits, these look like root's */
};

/* Puts a mount at /NAME. A directory replaces whatever else has that name. Sets errno. */
int own_places_attach(int root_fd, int mount_fd, const char *name);
/* The box's name and resolver in /etc, and the `host` image's directories for its user. */
int own_places_write(int root_fd, const struct own_places *own, struct err *e);
/* The name alone, for a box that has become another. */
int own_places_rename(int root_fd, const struct own_places *own, struct err *e);
