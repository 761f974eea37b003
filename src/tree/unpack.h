/* unpack.h: a hostile tar archive into a directory, pushed piece by piece in bounded memory.
 * Every name resolves by descriptor beneath the directory and through no link, whether the link
 * came from the archive or was there before. Each file appears whole or not at all, replacing a
 * file or link of that name. Owners, setuid and setgid bits and special files are dropped.
 *
 * An absolute name, "..", or a name that passes through a link is ERR_ESCAPE. A directory replaces
 * a file or link of its name; nothing replaces a directory. Symbolic links keep their targets as
 * written. Hard links lead only to regular files beneath the directory. Directories stay open to
 * their owner until unpack_finish() gives them their modes and times. A failure leaves the entries
 * before it in place, and every later call repeats it.
 *
 * Limits (ERR_TOO_LARGE): those below; 4095 bytes in a name, and so 2047 levels; 1 MiB in an
 * extended header. None on sizes. At most 4 descriptors are open, whatever the depth. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum {
    UNPACK_MAX_ENTRIES = 2000000, /* counting the parents that an archive leaves out */
    UNPACK_MAX_DIRECTORY_BYTES = 64 * 1024 * 1024, /* each costs its path and the following */
    UNPACK_DIRECTORY_COST = 64,
};

struct unpack;

/* dir_fd stays with the caller, and open until unpack_free(). Its own mode is never changed. */
struct unpack *unpack_new(int dir_fd);
int unpack_write(struct unpack *u, struct slice bytes, struct err *e);
/* Fails if the archive stopped short. */
int unpack_finish(struct unpack *u, struct err *e);
/* How many special files were dropped. */
uint64_t unpack_skipped(const struct unpack *u);
/* Discards a half-written file. Accepts NULL. */
void unpack_free(struct unpack *u);
