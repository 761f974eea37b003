/* sighting.h: one file of a box or an image, whether the host has mounted it or it is on a
 * microVM's disk. No link is followed, and nothing is waited for. `path` is for errors. */
#pragma once

#include "image/ext4/ext4.h"

struct sighting {
    int dir_fd;
    const char *name;
    struct stat st; /* st_mode is 0 if there is nothing that an image could hold */
    ino_t listed_ino;
    struct ext4 *disk; /* if it is on one: then st_ino finds it, and dir_fd is not used */
};

/* A regular file or a directory. */
struct reading {
    int fd;
    struct ext4 *disk;
    ino_t ino;
    uint64_t offset;
    const char *path;
};

#define READING_INIT ((struct reading){.fd = -1})
#define AUTO_READING __attribute__((cleanup(reading_close)))

int sighting_read_link(const struct sighting *s, const char *path, char out[PATH_MAX],
                       struct err *e);
int reading_open(struct reading *r, const struct sighting *s, const char *path, struct err *e);
/* 0 at the end. */
ssize_t reading_next(struct reading *r, void *out, size_t len, struct err *e);
/* Appends the extended attributes that an image keeps, as tar_entry takes them. */
int reading_xattrs(const struct reading *r, struct buf *out, struct err *e);
void reading_close(struct reading *r);

enum { READING_MAX_XATTRS = 256 * 1024 };
