/* blocks.h: the disk as libext2fs gets to see it: read-only, and with the journal's copies in the
 * place of the blocks that they are newer than. Private to this folder. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

struct block_copy {
    uint64_t block, at; /* where it belongs, and where it is */
    bool is_escaped;    /* it began with JOURNAL_MAGIC, which the journal holds as zeros */
};

#define JOURNAL_MAGIC 0xc03b3998U

struct blocks {
    int fd;
    uint64_t size;
    int64_t deadline; /* after which every read fails */
    uint32_t block_size;
    struct block_copy *copies; /* in the order of `block` */
    size_t copy_count;
};

/* Refuses a file system that is larger than its disk, or has features that hutch does not use. */
int blocks_open(struct blocks *b, ext2_filsys *out, struct err *e);
errcode_t blocks_read(const struct blocks *b, uint64_t offset, void *out, size_t len);
/* These describe a failure of libext2fs's, or a fault that we have found. Both return -1. */
int blocks_failed(errcode_t code, struct err *e);
int blocks_damaged(const char *how, struct err *e);

/* In journal.c: fills b->copies from what the journal has committed. */
int journal_read(struct blocks *b, ext2_filsys fs, struct err *e);
