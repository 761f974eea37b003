/* transport.h: a client's socket, with or without TLS. Nothing here blocks. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/types.h>

struct ssl_st;
struct ssl_ctx_st;

struct transport {
    int fd;
    struct ssl_st *tls;
    bool awaits_room; /* TLS cannot read on until it has written */
};

/* A server's settings, from a chain of certificates and its key in PEM. */
struct ssl_ctx_st *transport_prepare_tls(const char *chain, const char *key, struct err *e);
bool transport_certifies(struct ssl_ctx_st *settings, const char *host, bool is_address);

/* Takes fd. `settings` is NULL for no TLS. */
struct transport transport_open(int fd, struct ssl_ctx_st *settings);
/* Appends about `most` bytes at most. False once no more will come. */
bool transport_receive(struct transport *t, struct buf *into, size_t most);
/* Writes and consumes what it can. -1 if the connection is lost. */
int transport_send(struct transport *t, struct buf *from);
/* A half-close. */
void transport_finish(struct transport *t);
void transport_close(struct transport *t);
