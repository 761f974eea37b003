/* relay.h: what both versions of HTTP need to move bytes. Private to this folder. */
#pragma once

#include "gate/inspect/exchange.h"

enum {
    RELAY_CHUNK = 64 * 1024,            /* nothing more is queued for a peer that has this much */
    RELAY_MAX_QUEUED = 8 * 1024 * 1024, /* a ceiling that only a head or our own answer may near */
    RELAY_MAX_FILTERED = 256 * 1024,    /* room for what exchange_body() may write past a chunk */
    RELAY_ROUNDS = 16,                  /* in one step */
    RELAY_HEAD_SECONDS = 60,            /* from a request's first byte to the end of its head */
    RELAY_LINGER_SECONDS = 10,
};

/* One side of a connection. */
struct peer {
    struct flow **flow; /* points to NULL while there is none */
    struct buf in, out;
    bool ended;  /* nothing more can be read */
    bool broken; /* and that was not a half-close */
    bool deaf;   /* nothing more can be written */
    bool finished;
};

struct peer peer_of(struct flow **flow);
/* These three return whether anything changed. Reads until `in` holds `enough`. */
bool peer_fill(struct peer *peer, size_t enough);
bool peer_flush(struct peer *peer);
/* Half-closes, once `out` is empty. */
bool peer_finish(struct peer *peer);
/* Ends the connection in good order: a peer that is still sending would lose our last words to a
 * reset, so this discards its input until it closes too. *deadline starts as 0. */
enum step peer_linger(struct peer *peer, struct conn *conn, int64_t *deadline);
/* Gives back the memory of empty buffers. */
void peer_rest(struct peer *peer);
/* Closes its flow at once, politely if that needs no wait. */
void peer_close(struct peer *peer);
void peer_drop(struct peer *peer);

/* The way to the upstream, which is dialled at most once. */
struct uplink {
    struct conn *conn;
    struct dial_failure *failure; /* or NULL */
};

/* `lost` is why TLS has left no upstream, or NULL. */
struct uplink uplink_of(struct conn *conn, const struct dial_failure *lost);
/* As conn_dial(). Opened TLS is never followed by a connection that was not verified. */
int uplink_dial(struct uplink *uplink, bool plain_http);
void uplink_drop(struct uplink *uplink);

/* The states of PROTOCOL_HTTP1 and PROTOCOL_HTTP2. */
void *http1_open(struct conn *conn, const struct dial_failure *lost);
void *http2_open(struct conn *conn, const struct dial_failure *lost);

/* Whether a time of the steady clock has passed. If not, the connection is woken then. */
bool relay_is_overdue(struct conn *conn, int64_t deadline);
/* Denies what is not HTTP inside TLS that was opened. */
void relay_deny_protocol(struct conn *conn, const char *evidence);
bool relay_has_answer(const struct exchange *x);
/* The upstream's fault, before its response: leaves x with an answer of our own. */
void relay_fail(struct exchange *x, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
