/* digest.h: SHA-256, the only digest that the store knows. */
#pragma once

#include "base/buf.h"

struct digest {
    char hex[65];
};

struct digest_text {
    char text[72];
};

/* From "sha256:" and 64 lowercase digits. Accepts NULL, which is no digest. */
bool digest_parse(const char *text, struct digest *out);
/* From the digits alone. */
bool digest_parse_hex(struct slice hex, struct digest *out);
/* With "sha256:". */
struct digest_text digest_text(const struct digest *d);
bool digest_matches(const struct digest *a, const struct digest *b);
struct digest digest_bytes(struct slice bytes);

/* Start one zeroed. */
struct hasher {
    struct evp_md_ctx_st *state;
};

#define AUTO_HASHER __attribute__((cleanup(hasher_free)))

void hasher_add(struct hasher *h, struct slice bytes);
/* Of the bytes so far. */
struct digest hasher_peek(struct hasher *h);
/* Leaves the hasher as new. */
struct digest hasher_finish(struct hasher *h);
void hasher_free(struct hasher *h);
