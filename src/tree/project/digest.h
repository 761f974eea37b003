/* digest.h: BLAKE2b-256 (RFC 7693), which names a project's contents. It is written out here
 * because the guest links no library, and libcrypto would triple the CLI's start-up. */
#pragma once

#include "base/buf.h"

enum { DIGEST_SIZE = 32 };

struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

struct digest_text {
    char text[2 * DIGEST_SIZE + 1];
};

struct digester {
    uint64_t state[8], total;
    uint8_t block[128];
    size_t block_len;
};

struct digester digester_new(void);
void digester_add(struct digester *d, struct slice bytes);
struct digest digester_finish(struct digester *d);

struct digest digest_of(struct slice bytes);
bool digest_equals(const struct digest *a, const struct digest *b);
struct digest_text digest_hex(const struct digest *digest);
