/* pack.h: a directory's contents as a tar archive, pulled piece by piece in bounded memory.
 * Files, directories and symbolic links are packed, with their permission bits and times, and with
 * names relative to the directory. Links are never followed; other file types are left out.
 *
 * Times are whole seconds, and each name of a hard-linked file is packed as a copy. An entry that
 * vanishes is left out; one that cannot be read is an error. A file keeps the size it had when it
 * was opened: later growth is left out, and what it loses is made up with zeros.
 *
 * Limits: 4095 bytes in a path, counting a directory's final slash (ERR_TOO_LARGE), and so 2047
 * levels. None on entries or sizes. At most 16 descriptors are open, whatever the depth. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct pack;

/* dir_fd stays with the caller, and open until pack_free(). */
struct pack *pack_new(int dir_fd);
/* From now on, pack_unlock() each entry before reading it. The archive has the changed modes. */
void pack_set_unlocking(struct pack *p);
/* If the caller owns this file or directory but may not read or search it, gives its owner those
 * rights. Follows no link. A failure is left for the reading to report. */
void pack_unlock(int dir_fd, const char *name);
/* Fills up to size bytes and sets *len, which is 0 only at the archive's end. After a failure,
 * only pack_free() may follow. */
int pack_read(struct pack *p, uint8_t *out, size_t size, size_t *len, struct err *e);
/* How many entries have been packed so far. */
uint64_t pack_entries(const struct pack *p);
/* Accepts NULL. */
void pack_free(struct pack *p);
