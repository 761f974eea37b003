/* vm_cache.h: HOME_VM_FILES, where a file that boxes share is made once. Failures without a struct
 * err return -1 and set errno. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/stat.h>

struct vm_name {
    char text[96];
};

/* Writes a whole file into fd, which is empty and open for reading and writing. */
typedef int vm_maker(const void *context, int fd, struct err *e);

uint64_t vm_hash(uint64_t seed, struct slice bytes);
/* Mixes in which file this is, and when it last changed in any way. */
uint64_t vm_hash_version(uint64_t seed, const struct stat *st);
struct vm_name vm_name(const char *kind, uint64_t hash);

/* Makes a read-only file that appears whole or not at all. */
int vm_file_make(int dir_fd, const char *name, vm_maker *make, const void *context, struct err *e);
/* Links the shared file as `as` in dir_fd. If there is none it makes it, or waits for who does. */
int vm_cache_link(const struct vm_name *name, vm_maker *make, const void *context, int dir_fd,
                  const char *as, struct err *e);
/* Like linkat(), but replaces what has that name. */
int vm_link_over(int from_fd, const char *from, int to_fd, const char *to);
/* Removes the files that nothing else links to and that `is_wanted` turns down. */
void vm_cache_sweep(bool (*is_wanted)(const void *context, const char *name, const struct stat *st),
                    const void *context);

/* Waits until fd (or -1) is readable or the time (or -1) is up. Fails if the keeper is to stop. */
int vm_wait(int fd, int ms, struct err *e);
