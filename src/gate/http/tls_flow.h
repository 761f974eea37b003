/* tls_flow.h: what the two ends of TLS share. Private to this folder. */
#pragma once

#include "gate/http/tls.h"

#include <openssl/ssl.h>

struct tls_flow {
    struct flow flow;
    struct flow *carrier;
    struct conn *conn;
    SSL *ssl; /* its application data is this flow */
    bool carrier_ended, failed, omits_goodbye, said_goodbye;
    bool was_cut;                 /* it has ended without close_notify */
    struct dial_failure *refusal; /* why we broke the handshake off */

    bool awaits_choice, has_offer;
    unsigned offer, choice;
};

/* With the settings of both ends. NULL on failure. */
SSL_CTX *tls_context(const SSL_METHOD *method);
/* Puts a TLS flow in the place of *carrier, which it then owns. */
struct tls_flow *tls_flow_wrap(struct conn *conn, struct flow **carrier, SSL_CTX *context);
/* Makes the handshake fail with this cause. */
void tls_flow_refuse(struct tls_flow *tls, const char *cause);
/* Which of the ALPN_ set this name is. */
unsigned tls_protocol_named(struct slice name);

int tls_inner_prepare(struct err *e);
/* Why a handshake failed, from OpenSSL's first error or 0. */
void tls_inner_explain(const struct tls_flow *tls, unsigned long error, struct dial_failure *out);
void tls_outer_explain(const struct tls_flow *tls, unsigned long error, struct dial_failure *out);
const char *tls_error_text(unsigned long error);
