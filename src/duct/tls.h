/* tls.h: TLS 1.3 between two Ed25519 keys, each of which the other side knows beforehand. The
 * certificates only carry the keys: there is no authority, name or date to get wrong. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "loop/loop.h"

#include <openssl/types.h>

enum { TLS_KEY_SIZE = 32 };

/* Any random bytes will do. */
struct tls_secret {
    uint8_t bytes[TLS_KEY_SIZE];
};

/* The public half, in hexadecimal. */
struct tls_key {
    char text[2 * TLS_KEY_SIZE + 1];
};

int tls_key_of(const struct tls_secret *secret, struct tls_key *out, struct err *e);
bool tls_key_parse(const char *text, struct tls_key *out);
/* For any number of connections. It reads no file. */
SSL_CTX *tls_identity(const struct tls_secret *secret, struct err *e);

struct tls;

/* Takes a TCP socket that does not block, which may still be connecting. Wakes the owner whenever
 * the call that last had to wait can go on. */
struct tls *tls_open(SSL_CTX *identity, int fd, bool dials, const struct tls_key *peer,
                     struct task *owner);
/* 1 once the peer has proved its key, 0 until then, or -1. The dialler learns that its own key was
 * refused only when it reads. */
int tls_shake(struct tls *t, struct err *e);
/* Appends what has arrived and fits. Returns how many bytes, or -1; bytes come before a failure. */
int tls_read(struct tls *t, struct buf *in, struct err *e);
/* Writes and consumes as much as the socket takes now. What remains must be offered again. */
int tls_write(struct tls *t, struct buf *out, struct err *e);
int tls_socket(const struct tls *t);
/* Accepts a pointer to NULL. */
void tls_drop(struct tls **t);
