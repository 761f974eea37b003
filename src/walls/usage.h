/* usage.h: what a keeper and a steward both need to measure a box. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A file that holds one number or, with a key, lines of "key number". */
bool usage_read(int dir_fd, const char *file, const char *key, uint64_t *out);
/* A file system refuses writes a little before its last byte. */
bool usage_disk_is_full(uint64_t limit, uint64_t room);
/* Counts each time that a limit is reached anew. */
void usage_count_hit(bool full, bool *was_full, uint64_t *hits);
