/* unpack.h: a hostile tar archive into a directory, pushed piece by piece in bounded memory.
 * Every name resolves by descriptor beneath the directory and through no link, whether the link
 * came from the archive or was there before. Each file appears whole or not at all, replacing a
 * file or link of that name. Owners, setuid and setgid bits and special files are dropped. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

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
