/* tls.h: TLS over a flow, towards a box as our authority and towards an upstream as its client. */
#pragma once

#include "gate/conn.h"

/* Before the gate is confined, if there is anything that could not be done afterwards. */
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
