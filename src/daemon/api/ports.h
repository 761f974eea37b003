/* ports.h: the daemon's TCP listeners, and the names that each answers to. They are never closed.
 */
#pragma once

#include "daemon/api/exchange.h"
#include "wire/host.h"

struct ssl_ctx_st;

struct port {
    int fd;
    struct host_name bound;
    uint16_t number;
    bool is_local;             /* on loopback, and not behind a proxy that has other names */
    struct ssl_ctx_st *tls;    /* or NULL */
    json_t *hosts;             /* further names */
    char domain[HOST_MAX + 1]; /* of previews; empty if it has none */
};

/* Reads what wire/listen.h describes. */
int ports_inherit(int fd, struct err *e);
/* A descriptor on which the same are queued again, or -1. */
int ports_bequeath(void);
/* Opens the one of ports_open_loopback() again, if there may be clients who know it. */
void ports_reopen(void);
/* A plain one on loopback. If there is none it opens one, where the last was if it can. */
const struct port *ports_open_loopback(struct err *e);
/* NULL after the last. ports_added is rung for a new one. */
const struct port *ports_at(size_t index);
extern struct bell ports_added;
/* Whether some key could be used now. */
bool ports_are_in_use(void);

/* `host` is a Host header's value. */
bool port_answers_to(const struct port *port, struct slice host);
bool port_is_origin(struct slice origin, struct slice host);

struct origin {
    char text[2 * HOST_MAX];
};
/* Such as http://127.0.0.1:8080. */
struct origin port_origin(const struct port *port);
/* The same for the listener that this request came to, as its client named it. */
struct origin port_origin_of(const struct exchange *x);
/* Whether that client used TLS, be it to a proxy in front. */
bool port_is_secure(const struct exchange *x);
