/* checksum.h: XXH3-128, which finds accidents at the speed of memory. It stops no forger. */
#pragma once

#include "base/buf.h"

enum { CHECKSUM_SIZE = 16 };

struct checksum {
    uint8_t bytes[CHECKSUM_SIZE];
};

struct checksum_text {
    char text[2 * CHECKSUM_SIZE + 1];
};

struct checksum checksum_of(struct slice bytes);
/* Of a file's size and of each block that is not all zeros, with its place; so holes cost nothing
 * and change nothing. Returns -1 and sets errno on failure. */
int checksum_of_file(int fd, struct checksum *out);
bool checksum_equals(const struct checksum *a, const struct checksum *b);
struct checksum_text checksum_format(struct checksum sum);
