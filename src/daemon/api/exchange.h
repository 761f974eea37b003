/* exchange.h: one HTTP request and its response, as a route's handler sees them.
 *
 * A handler is a step: it is called again whenever anything it waits for may have changed, until it
 * returns HANDLER_DONE or -1. What it needs between calls it keeps in the exchange, which releases
 * it all however the request ends. */
#pragma once

#include "daemon/core/access/caller.h"
#include "daemon/core/door/change.h"
#include "daemon/core/file_call.h"
#include "daemon/core/output.h"
#include "daemon/tier/launcher.h"
#include "wire/http.h"

enum { HANDLER_WAIT, HANDLER_DONE };

#define MEDIA_JSON "application/json"
#define MEDIA_LINES "application/x-ndjson"
#define MEDIA_BYTES "application/octet-stream"
#define MEDIA_TAR "application/x-tar"

struct exchange;
struct port;
struct token;

typedef int handler(struct exchange *x, struct err *e);

struct route {
    const char *method;
    /* {id} is a box, {process} one of its processes, {name} and {item} any text, and {path} all the
     * rest, which takes the place of {name}. */
    const char *path;
    handler *handle;
    const char *parameters; /* those that the query may have, with spaces between */
    enum { BODY_NONE, BODY_JSON, BODY_STREAM } body;
    bool large_body;  /* it may carry a policy, certificates and keyrings */
    bool any_version; /* of the client */
    bool for_keys;    /* otherwise it is for the owner alone */
    bool for_anyone;  /* it needs no key, and has no caller */
    /* In place of a key: calls exchange_admit_token(), or fails. It runs once, before the body is
     * read, and never waits. Such a route has no {id}. */
    handler *admit;
};

/* One dialect of HTTP that the daemon speaks. */
struct front {
    /* Whether this request is one of its own. It may look at the head and the peer. */
    bool (*claims)(const struct exchange *x);
    /* The list ends with NULL, and each table with a row of zeros. */
    const struct route *const *routes;
    /* In place of those: for any method and target, from any host and origin. */
    const struct route *catch_all;
    const char *key_header; /* where a key may be, beside `Authorization: Bearer` */
    /* Replies with a failure, as its clients expect one. No head has been sent. */
    void (*refuse)(struct exchange *x, const struct err *e);
};

struct parameter {
    char *name, *value;
};

/* What the exchanges of one connection share. */
struct peer {
    struct task task;
    struct buf in, out;
    bool input_ended;
    bool output_ends;        /* a half-close follows what is in `out` */
    const struct port *port; /* if the connection is TCP */
    int fd;                  /* likewise: only to ask about it */
    struct box *box;         /* if it comes from inside one, by way of the gate */
    bool is_inner;           /* it is no connection, but a call.h */
    bool holds_boxes;
};

struct exchange {
    struct peer *peer;

    /* The request. */
    struct http_head *head;
    struct buf head_text; /* what that borrows from */
    const struct front *front;
    const struct route *route;
    struct caller caller;
    struct key *login; /* if the owner comes by way of the dashboard */
    struct listener key_listener;
    struct parameter *parameters;
    size_t parameter_count;
    char *idempotency_key;
    bool accepts_records;
    struct http_body body;
    json_t *json;
    struct box *box;
    struct process *process;
    char *name, *item;
    bool has_arrived; /* these two are for aftermath.h */
    uint64_t awaited_ending;

    /* The response. */
    bool keep_alive, can_chunk;
    bool responding;    /* its head has been sent */
    bool is_own_page;   /* none of it is a box's, and it brings its own content security policy */
    struct buf headers; /* to add to that */
    json_t *reply;      /* of an inner call */
    int64_t alarm_at;   /* on the steady clock; 0 for none */

    /* The handler's. */
    bool begun;
    struct listener listener;
    struct verdict *verdict; /* of native/vetting.h */
    struct command command;
    bool kill_if_abandoned;
    struct stream *stream;
    bool sent_eof;
    struct output *output;
    struct capture captured[2];
    struct file_call *file_call;
    struct link manifest;
    struct change *change;
    struct flush *flush;
    json_t *items;
    char *cursor;
    int64_t position;
    int fd;
    void *work; /* anything else, with what releases it */
    void (*release_work)(void *work);
};

void exchange_init(struct exchange *x, struct peer *peer);
void exchange_release(struct exchange *x);
/* True on the handler's first call only. */
bool exchange_begins(struct exchange *x);
/* Makes x->work, zeroed, and returns it. `release` must free it too. */
void *exchange_begin_work(struct exchange *x, size_t size, void (*release)(void *work));

/* What holds its boxes and images goes, as when a connection closes. */
void peer_release(struct peer *peer);
/* Keeps a copy of a head that was parsed from `text`. */
void exchange_keep_head(struct exchange *x, const struct http_head *head, struct slice text);
void exchange_set_caller(struct exchange *x, const struct caller *caller);
/* Makes it a request of the owner's, for as long as that login to the dashboard lasts. */
void exchange_set_login(struct exchange *x, struct key *login);
/* One of tokens.h for its box, which ends with the key or login that asks. */
int exchange_make_token(const struct exchange *x, const char *purpose, struct token *out,
                        struct err *e);
/* Fails once the key or login that admitted it is no longer in force. */
int exchange_check_caller(const struct exchange *x, struct err *e);
/* For a route's `admit`. If the token is one of tokens.h, this becomes a request of whoever asked
 * for it, about that box. The box may have ended. */
int exchange_admit_token(struct exchange *x, struct slice token, const char *box_id,
                         const char *purpose, struct err *e);
/* The handler is called again by then at the latest. */
void exchange_wake_in(struct exchange *x, int64_t ms);

/* Empty if it is absent. */
struct slice exchange_header(const struct exchange *x, const char *name);
/* The target without its query, still encoded. */
struct slice exchange_path(const struct exchange *x);
/* What follows `Authorization: Bearer`; empty if there is none. */
struct slice exchange_bearer(const struct exchange *x);
/* NULL if it is absent. */
const char *exchange_parameter(const struct exchange *x, const char *name);
/* These leave *out alone if it is absent. */
int exchange_flag(const struct exchange *x, const char *name, bool *out, struct err *e);
int exchange_number(const struct exchange *x, const char *name, uint64_t least, uint64_t most,
                    uint64_t *out, struct err *e);
int exchange_moment(const struct exchange *x, const char *name, int64_t *ms, struct err *e);
/* The size of a page: `limit`, or its default. */
int exchange_page_size(const struct exchange *x, uint64_t *out, struct err *e);
/* 1 with at most FRAME_MAX_DATA bytes of the body, valid until the handler returns; otherwise as
 * http_body_take(). */
int exchange_read_body(struct exchange *x, struct slice *content, struct err *e);
/* Passes the body on, as far as there is room, and then its end. Counts it in *bytes. */
int exchange_send_body(struct exchange *x, struct stream *to, uint64_t *bytes, struct err *e);

/* A step: 1 once all that is stored so far would survive a power cut. */
int exchange_await_disk(struct exchange *x, struct err *e);
/* A step: after that, replies with x->items, or with no body if there are none. */
int exchange_reply_durably(struct exchange *x, int status, struct err *e);

/* For the response that follows. One that is not a valid header is left out. */
void exchange_add_header(struct exchange *x, const char *name, const char *value);
/* Returns HANDLER_DONE. */
int exchange_reply_bytes(struct exchange *x, int status, const char *media_type, struct slice body);
/* These take value, and return HANDLER_DONE. A NULL value is a response without a body. */
int exchange_reply(struct exchange *x, int status, json_t *value);
int exchange_reply_page(struct exchange *x, json_t *items, const char *next);

/* A streamed response. Starting it twice does no harm. */
void exchange_start_stream(struct exchange *x, const char *media_type);
/* If not, the handler is called again once the client has read some. */
bool exchange_has_room(const struct exchange *x);
void exchange_write(struct exchange *x, struct slice bytes);
/* Takes value. */
void exchange_write_line(struct exchange *x, json_t *value);
int exchange_end_stream(struct exchange *x);
/* A step: the whole of a streamed response, from the file at x->fd. */
int exchange_send_file(struct exchange *x, const char *media_type, struct err *e);

/* Makes the connection a plain stream, for a BODY_STREAM route: the handler writes the head itself,
 * and exchange_read_body() gives all that follows the request's. */
void exchange_take_over(struct exchange *x);
/* Whether the client has said all it will, and that has been read. */
bool exchange_input_is_over(const struct exchange *x);
