/* scram.h: the client's side of SCRAM-SHA-256 (RFC 5802 and 7677), without channel binding. It does
 * no I/O. The password is used as it is, which is right for ASCII and for normalised Unicode. */
#pragma once

#include "base/buf.h"

/* The gate's one thread does the work, so a server cannot ask for more. */
enum { SCRAM_MAX_ROUNDS = 100000, SCRAM_DIGEST_SIZE = 32 };

struct scram {
    enum { SCRAM_IDLE, SCRAM_BEGUN, SCRAM_PROVED, SCRAM_VERIFIED } stage;
    char first[160]; /* our first message, without its header */
    size_t nonce_at;
    uint8_t server_signature[SCRAM_DIGEST_SIZE];
};

/* Appends the first message. Neither user nor nonce may hold ',' or '=', or pass 64 bytes. */
void scram_begin(struct scram *s, const char *user, const char *nonce, struct buf *out);
/* Appends the proof for the server's challenge, or fails if that is not acceptable. */
bool scram_prove(struct scram *s, struct slice password, struct slice challenge, struct buf *out);
/* Whether the server has shown that it knows the password too. */
bool scram_verify(struct scram *s, struct slice verdict);
