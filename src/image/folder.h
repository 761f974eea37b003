/* folder.h: one directory as its box sees it.
 *
 * For a container, the launcher has mounted that view. A microVM's upper directory is on its disk,
 * which no host kernel may mount: so here we are the overlay, and lay it over the image's view. */
#pragma once

#include "image/sighting.h"

/* Of the whole view. The last two are the SUBJECT_BASE and SUBJECT_HOST of a disk. */
struct folder_roots {
    struct ext4 *disk; /* or NULL */
    int base_fd, host_fd;
};

struct folder {
    struct sighting self;
    struct listing names; /* a whiteout may be among them */
    /* Any of these may be -1. With a disk, `fd` is the image's directory that shows through, and
     * `host_fd` the host's share of that. */
    int fd, upper_fd, host_fd;
    const struct folder_roots *roots;
    struct listing on_disk;
    bool has_moved; /* what shows through is from another path */
};

#define FOLDER_INIT ((struct folder){.fd = -1, .upper_fd = -1, .host_fd = -1})
#define AUTO_FOLDER __attribute__((cleanup(folder_close)))

/* Start `out` as FOLDER_INIT, and close it after a failure too. `path` is for errors. */
/* Takes both descriptors, which are -1 for a disk. */
int folder_open_top(const struct folder_roots *roots, int fd, int upper_fd, struct folder *out,
                    struct err *e);
/* Takes upper_fd, which is the directory's own overlay's, or -1 if it is in its parent's. */
int folder_open(const struct folder *parent, const struct sighting *dir, int upper_fd,
                const char *path, struct folder *out, struct err *e);
/* entry is one of its names, or NULL for nothing. */
int folder_sight(const struct folder *f, const struct dirent *entry, const char *path,
                 struct sighting *out, struct err *e);
/* The same in a plain directory. */
int folder_sight_in(int dir_fd, const struct dirent *entry, const char *path, struct sighting *out,
                    struct err *e);
/* Whether the box has written something of that name. */
bool folder_has_own(const struct folder *f, const char *name);
void folder_close(struct folder *f);
