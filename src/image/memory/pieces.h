/* pieces.h: a large, sparse file in a tar archive. FOLDER/N.zst is its Nth PIECE_SIZE bytes as one
 * zstd frame, and is left out if they are all zeros. So each member's size is known before it is
 * written, and no file has to be compressed twice or kept in between. */
#pragma once

#include "image/bundle.h"
#include "image/packer.h"

enum { PIECE_SIZE = 16 * 1024 * 1024 };

/* *left counts down the members that the archive may still have. */
int pieces_write(struct packer *p, const char *folder, int fd, uint64_t size, size_t *left,
                 struct err *e);
bool pieces_exist(const struct bundle *b, const char *folder);
/* Into an empty file, where zeros become holes. The rest is taken off *allowed. */
int pieces_read(const struct bundle *b, const char *folder, int fd, uint64_t size,
                uint64_t *allowed, struct err *e);
