/* conn.h: one connection of a box, from the decision to its end.
 *
 * The first bytes from the box choose a protocol, which then runs in the connection's task until it
 * says that it is over. TLS that nothing needs opened, and whatever is not recognised, is relayed.
 */
#pragma once

#include "gate/box.h"
#include "gate/flow.h"

enum step {
    STEP_WAIT,
    STEP_CLOSE, /* in good order: what was written is still delivered */
    STEP_RESET,
};

struct conn {
    struct box *box;
    struct host_name host;
    uint16_t port;
    struct route_grant route; /* kept current */
    struct task task;         /* the owner of both flows; its alarm is the protocol's to set */

    /* A protocol may wrap either, or close and clear it. The connection closes what is left. */
    struct flow *inner; /* from its very first byte; counts bytes, and fails at a cap */
    struct flow *outer; /* NULL until conn_dial() has succeeded */
    struct address dialled;
    /* TLS is opened. `outer` is then verified TLS too, or else NULL and never dialled again. */
    bool secure;

    const struct protocol *protocol;
    void *state; /* the protocol's; NULL before its first step */

    /* The rest is not for protocols. */
    LIST_ENTRY(conn) link;
    struct flow metered;   /* what `inner` is at first */
    struct stream *stream; /* beneath that; NULL once it is closed */
    struct meter *meters[POLICY_MAX_CAPS];
    struct dial *dial;
    const char *carried; /* the protocol's name, for the event */
    uint64_t bytes_up, bytes_down;
    int64_t began_at;
    bool has_connected, is_cut;
    bool was_asked; /* its host is under `ask`: it is approved, or its protocol still waits */
};

struct protocol {
    const char *name; /* for events */
    /* Does a bounded amount of work: one that could go on wakes its own task. */
    enum step (*step)(struct conn *conn);
    void (*drop)(void *state); /* not called with NULL */
};

/* TLS ends both sides' encryption and hands over to one of the next two. */
extern const struct protocol PROTOCOL_TLS, PROTOCOL_HTTP1, PROTOCOL_HTTP2;
/* For a connection with a secret that starts as PostgreSQL does. It hands over to the relay. */
extern const struct protocol PROTOCOL_POSTGRES, PROTOCOL_RELAY;

/* Drops the current state and wakes the task; the step that called it returns STEP_WAIT. */
void conn_hand_over(struct conn *conn, const struct protocol *next);

/* Why there is no upstream. */
struct dial_failure {
    bool denied;   /* by policy; then `denial` is filled, for the caller to pass to conn_deny() */
    bool reported; /* that has been done already */
    struct denial denial;
    char cause[256]; /* fit for the box to read */
};

/* Resolves, vets and connects, through the box's proxy if it has one. Call it on each step: 0 until
 * it is known; 1 with `outer`; -1 with a failure. Reports the connection, or the failure unless it
 * is a denial. Once `outer` is cleared, or after -1, the next call dials again. With `plain_http`,
 * a proxy is not asked for a tunnel: see conn_proxy_form(). */
int conn_dial(struct conn *conn, bool plain_http, struct dial_failure *failure);
/* Whether `outer` ends at a proxy, so that requests need an absolute target and, unless it is set
 * to NULL, this Proxy-Authorization. */
bool conn_proxy_form(const struct conn *conn, const char **authorization);

/* policy_request(), for this connection. */
const char *conn_judge_request(const struct conn *conn, struct slice method, struct slice target,
                               struct denial *denial);
/* A denial that names this connection's host, port and rule. */
struct denial conn_denial(const struct conn *conn, enum denial_reason reason, const char *detail,
                          ...) __attribute__((format(printf, 3, 4)));
/* Records it, and tells the guest. Call it before the box can learn of it any other way. */
void conn_deny(struct conn *conn, const struct denial *denial);

/* For the box. */

/* One with no stream, whose `inner` the caller sets. */
struct conn *conn_new(struct box *box, const struct host_name *host, uint16_t port,
                      const struct route_grant *route, const struct protocol *protocol);
/* Agrees to the guest's stream. The route borrows from the box's policy. One that `must_ask` goes
 * nowhere until it is approved. */
void conn_start(struct box *box, uint32_t stream, const struct host_name *host, uint16_t port,
                const struct route_grant *route, bool must_ask);
/* Moves it to the box's new policy, or ends it if that is not to be. */
void conn_review(struct conn *conn, const struct policy *before);
/* Whether the box has said all it will, and only an HTTP server's answer is still to come. */
bool conn_awaits_only_an_answer(const struct conn *conn);
/* Frees it. Never from within a protocol's step. */
void conn_end(struct conn *conn, bool reset);
