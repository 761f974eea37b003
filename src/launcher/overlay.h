/* overlay.h: the overlays that a box's tree is made of, and their parts on the stage, which is the
 * working directory. Unless they take a struct err, failures return -1 and set errno. */
#pragma once

#include "base/err.h"
#include "wire/launcher.h"

#define STAGE_LAYER "layer"
#define STAGE_EMPTY "empty" /* without an upper layer, an overlay wants two lower ones */

/* In a layer: the upper directory of /, and a file which says that this is a whole root instead. */
#define LAYER_ROOT "root"
#define LAYER_WHOLE "whole"

/* A directory of the host's that the `host` image shows, in an overlay of its own. */
struct host_part {
    const char *path;
    const char *name; /* of its upper directory in a layer */
};

extern const struct host_part PACKAGE_DATABASE;

/* 1 if this entry of IMAGE_HOST_DIRS is a directory on this host, 0 if not, or -1 with errno. */
int host_part_at(size_t index, struct host_part *out);

/* Appends to a list of lower layers, with a colon, what must lie just above the host's own. */
int host_part_cover(const struct host_part *part, struct buf *lowers);

/* Attaches a detached mount, or moves an attached one, to a new directory on the stage. */
int stage_attach(int mount_fd, const char *name);
/* Attaches a copy of a directory's mount there. Unless userns_fd is -1, it is id-mapped. */
int stage_show(int dir_fd, const char *name, int userns_fd);
/* Opens a directory beneath root_fd, through no link and no mount. */
int overlay_open_dir(int root_fd, const char *path);
/* Opens an image's tree in the store. The working directory must be the home. */
int overlay_open_tree(const struct launch_image *image, struct err *e);

/* Whatever this kernel's defaults, an upper directory must stay whole and suit any lower one. */
const char *overlay_options(bool privileged);

/* `lowers` are directories on the stage, the uppermost first, with colons between. */
/* Returns a detached mount. */
int overlay_read_only(const char *lowers, bool privileged);
/* Mounts at `target`, with the layer's directory `name`, which is made if need be, on top. */
int overlay_writable(const char *lowers, const char *name, const char *target, bool privileged,
                     bool durable);
/* Describes, from errno, why an overlay that cannot be done without has failed. */
int overlay_refuse(struct err *e);
