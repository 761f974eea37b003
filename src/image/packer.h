/* packer.h: writing a tar archive to wherever it goes. */
#pragma once

#include "image/blob.h"
#include "image/sighting.h"
#include "wire/tar.h"
#include "json/json.h"

#include <sys/stat.h>

/* Start one zeroed, but for `what` and at most one of the next two. With neither, it only sums. */
struct packer {
    const char *what; /* for progress messages */
    const int *fd;
    struct blob_writer *gzipped;
    bool hashed;

    uint64_t size; /* before compression, like the digest */
    struct hasher hasher;
    struct buf unsent;
    struct z_stream_s *gzip;
    json_t *first_names; /* of the files that have several */
};

#define AUTO_PACKER __attribute__((cleanup(packer_free)))

int packer_header(struct packer *p, const struct tar_entry *entry, struct err *e);
/* A header, the content and its padding. */
int packer_member(struct packer *p, struct tar_entry entry, struct slice content, struct err *e);
/* Copies `size` bytes, and pads them. `also` may be NULL. */
int packer_copy(struct packer *p, struct reading *from, uint64_t size, struct hasher *also,
                struct err *e);
/* Adds a directory alone, or a file, link or FIFO, as its `st` describes it. A second name of one
 * file becomes a hard link. */
int packer_add(struct packer *p, const struct sighting *file, const char *path, struct err *e);
/* Passes on what has been held back. */
int packer_flush(struct packer *p, struct err *e);
/* Ends the archive. */
int packer_finish(struct packer *p, struct err *e);
void packer_free(struct packer *p);

/* A header's values for this file. Its owner is the one that a box sees. */
struct tar_entry packer_describe(const char *path, const struct stat *st);
/* Whether packer_add() takes this kind. */
bool packer_takes(mode_t mode);
