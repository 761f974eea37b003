/* rootfs_views.h: a box's files as the box sees them, but from outside, for the image helper to
 * compare with the image's. Nothing here reads them. wire/own_files.h tells which are hutch's. */
#pragma once

#include "launcher/record.h"

enum { VIEWS_MAX_PARTS = 9 };

/* All read-only, with owners as they are stored. The directories that the `host` image takes from
 * the host are mounts beneath the two roots. */
struct rootfs_views {
    int base_fd, changed_fd;
    int host_fd;       /* the bare `host` image, or -1 for an image that is not on it */
    int disk_layer_fd; /* a microVM's layer, which has no part in these views; or -1 */
    /* The layer's upper directories, the root's first. Outside them, nothing has changed. */
    size_t part_count;
    struct {
        const char *path; /* in the box, without the first slash */
        int upper_fd;
    } parts[VIEWS_MAX_PARTS];
};

/* For a worker that will end or execute: it moves to a mount namespace of its own, and keeps the
 * home as its working directory. Without root, call ids_enter_own_namespace() first. layer_fd is a
 * layer's top directory; with -1, changed_fd shows the same as base_fd. */
int rootfs_views_open(const struct host *host, const struct record *record, int layer_fd,
                      struct rootfs_views *out, struct err *e);
