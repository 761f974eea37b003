/* tls.h: TLS over a flow, towards a box as our authority and towards an upstream as its client.
 *
 * Such a flow sends close_notify only when it is finished, and reads as ended whether or not the
 * peer sent one: see tls_end_like(). No session is ever resumed. */
#pragma once

#include "gate/conn.h"

/* All that is read after trust_prepare(). Ends with NULL; any may be missing. */
extern const char *const TLS_TRUST_PATHS[];

/* Before the first flow is wrapped. The gate may be confined by then. */
int tls_prepare(struct err *e);
/* From the daemon's `keys` message. */
int tls_take_keys(const json_t *keys, struct err *e);

/* Wraps conn->outer, to be verified for conn->host against the system's certificates and the box's
 * extra ones. `alpn` is in wire format, and may be empty. */
void tls_wrap_outer(struct conn *conn, struct slice alpn);
/* Wraps conn->inner, to show a certificate for conn->host and refuse any other SNI. */
void tls_wrap_inner(struct conn *conn);
/* For a flow that was just wrapped. 0 until it is known; 1; or -1 with a failure, which is a denial
 * if the upstream's certificate or the box's SNI is at fault. */
int tls_handshake(struct flow *flow, struct dial_failure *failure);

/* The application protocols of a handshake, as a set. */
enum { ALPN_HTTP1 = 1, ALPN_HTTP2 = 2, ALPN_OTHER = 4 };

/* Like tls_handshake() for an inner flow, but stops when the box has made its offer. */
int tls_await_offer(struct flow *inner, unsigned *offer, struct dial_failure *failure);
/* The one that the rest of that handshake selects, or 0. */
void tls_select(struct flow *inner, unsigned protocol);
/* After the handshake; 0 if there is none. */
unsigned tls_selected(const struct flow *flow);
/* The HTTP versions of a set, in wire format. */
struct slice tls_alpn(unsigned protocols);

/* If source ended without close_notify, so will flow, which lets its peer judge whether the stream
 * was cut short. Does nothing unless both are TLS. */
void tls_end_like(struct flow *flow, const struct flow *source);
