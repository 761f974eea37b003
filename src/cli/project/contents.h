/* contents.h: the contents of a baseline's files, by digest. They are appended to one file, since
 * making a file for each would take longer than all the rest. What an earlier baseline has is not
 * stored again: its file is hard-linked, so the file system counts who still needs it. */
#pragma once

#include "base/err.h"
#include "tree/project/manifest.h"

enum { CONTENTS_MAX_SHARED = 16 };

struct content_index {
    struct content_place *places; /* sorted, once they are all there */
    size_t count, capacity;
};

struct contents_writer {
    int dir_fd, earlier_fd; /* borrowed */
    struct content_index index, earlier;
    uint64_t shared[CONTENTS_MAX_SHARED];
    size_t shared_count;
    uint64_t pack;
    int pack_fd;
    struct buf pending;
    uint64_t written, start;
    struct digester digester;
};

/* earlier_fd is the directory of a baseline to share with, or -1. Free it after a failure too. */
int contents_begin(struct contents_writer *w, int dir_fd, int earlier_fd, struct err *e);
/* More of the current content. A byte_sink. */
int contents_add(void *writer, struct slice bytes, struct err *e);
/* Ends the current content, and fills in the entry's size and digest. */
void contents_end_one(struct contents_writer *w, struct manifest_entry *entry);
int contents_finish(struct contents_writer *w, struct err *e);
void contents_writer_free(struct contents_writer *w);

int contents_load(int dir_fd, struct content_index *out, struct err *e);
/* Writes an entry's content to out_fd. ERR_NOT_FOUND if it is not among these. */
int contents_copy(int dir_fd, const struct content_index *index, const struct manifest_entry *entry,
                  int out_fd, struct err *e);
/* The same from a file, at an offset. Fails unless the digest is right. */
int contents_copy_from(int fd, uint64_t offset, const struct manifest_entry *entry, int out_fd,
                       struct err *e);
