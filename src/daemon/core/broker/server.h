/* server.h: one MCP server of one box, which has a box of its own.
 *
 * It is started when it is first wanted, and again after a failure. All that it sends is hostile,
 * and the worst that it can do is to fail the queries that it has. A counted reference. */
#pragma once

#include "daemon/core/box.h"
#include "daemon/tier/launcher.h"

enum { SERVER_MAX_MESSAGE = 4 * 1024 * 1024 };

#define SERVER_OLD_VERSION "2025-11-25"
#define SERVER_NEW_VERSION "2026-07-28"

/* A request of ours. Start one zeroed. */
struct query {
    enum { QUERY_UNUSED, QUERY_WAITING, QUERY_ANSWERED, QUERY_FAILED } state;
    json_t *response; /* with `result` or `error` */
    struct err failure;
    bool was_not_run; /* so it can be sent again */

    LIST_ENTRY(query) link;
    struct server *server;
    struct task *owner;
    int64_t id, deadline; /* on the steady clock */
};

/* How messages get there and back. */
struct carrier {
    int (*open)(struct server *s, struct err *e);
    void (*send)(struct server *s, const json_t *message);
    /* Passes what has come to server_hear(). Fails if the server is of no more use. */
    int (*step)(struct server *s, struct err *e);
    /* Whether what is sent next is sure to arrive after all that has been. */
    bool (*is_in_order)(const struct server *s);
    void (*close)(struct server *s);
};
extern const struct carrier CARRIER_STDIO, CARRIER_REMOTE;

enum server_state {
    SERVER_DOWN,
    SERVER_BOXING,
    SERVER_GREETING,
    SERVER_GREETED,
    SERVER_LISTING,
    SERVER_PROBING, /* a call was given up on, so it may be stuck */
    SERVER_READY,
};

struct server_count {
    uint64_t failures, listings;
};

struct server {
    unsigned references;
    LIST_ENTRY(server) link;
    struct task task;
    struct bell changed; /* rung for a new state */
    struct box *client;
    struct listener client_changed;
    char *name;
    json_t *spec;    /* as policy/tools/servers.h has it */
    json_t *private; /* sealed with the client: {env?, headers?} */

    enum server_state state;
    struct err failure; /* the last */
    struct server_count count;
    int64_t retry_at; /* on the steady clock, if it last failed to start; otherwise 0 */
    bool has_been_ready, is_gone;

    /* While it is not down. */
    struct link manifest_link;
    json_t *manifest;
    struct box_request *request;
    struct survey *survey;
    struct box *box;
    struct listener box_changed;
    const struct carrier *carrier;
    void *line; /* the carrier's, once it is open */
    LIST_HEAD(, query) queries;
    int64_t last_id;
    uint64_t noise; /* bytes that answered nothing, since the last query */
    struct query own;
    char version[16]; /* of the protocol; empty until it is agreed */

    json_t *listed; /* while its pages come in */
    size_t listed_bytes;
    json_t *tools, *digest; /* {NAME: definition} */
    int64_t listed_at;      /* on the steady clock; 0 once it has said that they changed */
    bool is_accepted;
};

/* NULL if the box's policy has none of that name. */
struct server *server_find(struct box *client, const char *name);
/* Accepts NULL. */
void server_drop(struct server **s);
/* A step, for one who listens to its bell: 1 once it has its tools. `since` is its count when
 * the wait began. */
int server_await(struct server *s, struct server_count since, struct err *e);

/* Takes params. */
void query_send(struct query *q, struct server *s, const char *method, json_t *params,
                struct task *owner);
/* Cancels it if it waits, and makes it unused. With `for_good`, the server is ended too, unless it
 * has other work. */
void query_drop(struct query *q, bool for_good);

/* Between the files of this folder. */
/* One message, as text. Fails if the server floods. */
int server_hear(struct server *s, struct slice text, struct err *e);
/* Fails if it would take too much memory to parse. */
int server_check_values(struct slice text, struct err *e);
int server_count_noise(struct server *s, size_t bytes, struct err *e);
struct query *server_find_query(const struct server *s, int64_t id);
void query_fail(struct query *q, const struct err *why);
void server_enter(struct server *s, enum server_state state);
void server_notify(struct server *s, const char *method, json_t *params);
bool server_is_new(const struct server *s);
/* The spec's object of that name, with the private one. */
json_t *server_setting(const struct server *s, const char *name);

/* handshake.c: from SERVER_GREETING to SERVER_READY. */
void handshake_begin(struct server *s);
void handshake_list(struct server *s);
int handshake_step(struct server *s, struct err *e);

/* server_box.c. A step: 1 once s->box runs. */
int server_box_step(struct server *s, struct err *e);
/* So that it lives as long as its client. Returns how soon it must be called again. */
int64_t server_box_renew(struct server *s);
void server_box_end(struct server *s);
/* `sealed` has the client's server_secrets and mirrors. */
int server_box_grants(const json_t *spec, const json_t *sealed, const json_t *upstream,
                      struct grants *out, struct err *e);

/* credentials.c. A new rule for redact_result(); `s` may be NULL. */
json_t *server_credentials(const struct server *s);
/* A new string, without them. */
json_t *server_quote(const struct server *s, const char *words);

/* pins.c. Fails while its tools are held. */
int pins_check(struct server *s, struct err *e);
