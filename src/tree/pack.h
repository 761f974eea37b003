/* pack.h: a directory's contents as a tar archive, pulled piece by piece in bounded memory.
 * Files, directories and symbolic links are packed, with their permission bits and times, and with
 * names relative to the directory. Links are never followed; other file types are left out. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct pack;

/* dir_fd stays with the caller, and open until pack_free(). */
struct pack *pack_new(int dir_fd);
/* Fills up to size bytes and sets *len, which is 0 only at the archive's end. */
int pack_read(struct pack *p, uint8_t *out, size_t size, size_t *len, struct err *e);
/* How many entries have been packed so far. */
uint64_t pack_entries(const struct pack *p);
/* Accepts NULL. */
void pack_free(struct pack *p);
