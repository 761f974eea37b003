/* kernel.h: writing HOME_KERNEL, from files that the owner names or from the distribution. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "json/json.h"

enum { KERNEL_RELEASE_SIZE = 65, KERNEL_MAX_FILE = 1024 * 1024 * 1024 };

/* `file` is a kernel or a package, and `modules` a directory or a package. Either may be NULL. */
int kernel_prepare(const char *file, const char *modules, struct err *e);
/* For a microVM that has met ERR_NO_KERNEL: prepares the distribution's, and says so on stderr. */
int kernel_prepare_first(struct err *e);
/* {release, format, size, modules}, or NULL. */
json_t *kernel_describe(struct err *e);

/* The rest is for this folder. Their working files are beneath `work`, a directory's absolute path.
 */

/* Runs a program from PATH in `work`. Its output is appended to `out`, and a failure quotes its
 * complaints. With `input`, that is its standard input. */
int kernel_tool(const char *const *argv, const char *work, const struct slice *input,
                struct buf *out, struct err *e);
/* Returns 1 with the bytes unpacked, or 0 if they are in no compressed form that we know. */
int kernel_decompress(struct slice packed, struct buf *out, struct err *e);

bool kernel_is_package(const char *path);
/* These unpack packages into the directory `root`, and run none of their scripts. */
int kernel_package_unpack(const char *path, const char *root, struct err *e);
int kernel_package_fetch(const char *work, const char *root, struct err *e);

/* Checks a kernel, and leaves in `image` the form of it that boots fastest. */
int kernel_image_read(const char *path, const char *what, struct buf *image,
                      char release[KERNEL_RELEASE_SIZE], struct err *e);
/* The contents of an x86-64 ELF file's section; empty if there is none. */
struct slice kernel_elf_section(struct slice file, const char *name);

/* Writes into to_fd those of the modules beneath `from` that a microVM needs, numbered in the order
 * of loading. */
int kernel_modules_gather(const char *from, const char *release, int to_fd, struct err *e);
