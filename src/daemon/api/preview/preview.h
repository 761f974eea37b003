/* preview.h: a port of a box as a web site, at PORT-BOX.DOMAIN. That name is an origin of its own,
 * and every request to it needs a token. Each connection carries one request, whose head is
 * rewritten; all else passes as it is, so WebSockets and streams need nothing more. */
#pragma once

#include "daemon/api/ports.h"
#include "daemon/core/door/tunnel.h"

/* In a query, and as a cookie. */
#define PREVIEW_TOKEN "hutch_token"
/* The purpose of a token that opens every port of a box. */
#define PREVIEW_ALL_PORTS "ports"

struct preview_address {
    uint16_t port;
    char box[BOX_ID_SIZE];
    char token[64]; /* if the name is PORT-BOX.TOKEN.DOMAIN; otherwise empty */
};

/* address.c */
bool preview_read_address(const struct exchange *x, struct preview_address *out);
/* What follows PORT-BOX. in the names that this caller can use, with any port. It opens a listener
 * if the request came over the Unix socket. */
int preview_domain(const struct exchange *x, struct host_text *out, bool *is_secure, struct err *e);

struct preview_purpose {
    char text[16];
};
struct preview_purpose preview_purpose_of(uint16_t port);

/* heads.c */
/* The token in the request's query or cookies; empty if there is none. */
struct slice preview_query_token(const struct exchange *x);
/* Takes the next from a Cookie header's value. */
bool preview_next_cookie_token(const struct exchange *x, struct slice *cookies,
                               struct slice *token);
void preview_put_target(const struct exchange *x, struct buf *out);
/* The value of a Set-Cookie header, for the caller to free. */
char *preview_cookie(const struct exchange *x, struct slice token);
void preview_put_request(const struct exchange *x, const struct preview_address *to,
                         struct buf *out);
void preview_put_response(const struct exchange *x, const struct preview_address *to,
                          const struct http_head *head, struct buf *out);

/* relay.c. Steps, for an exchange that has been taken over and a tunnel that has connected. */
void relay_inward(struct exchange *x, struct tunnel *t);
/* With `until_both`, the box's end is passed on as a half-close. */
int relay_both_ways(struct exchange *x, struct tunnel *t, bool until_both, struct err *e);
