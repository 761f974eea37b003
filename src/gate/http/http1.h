/* http1.h: the state of PROTOCOL_HTTP1. Private to this folder.
 *
 * One request is under way at a time, and its two bodies move independently. No byte of framing is
 * passed on: each side reads only what we wrote from parsed values. */
#pragma once

#include "gate/http/relay.h"

/* A body on its way from one peer to the other. */
struct transfer {
    struct http_body body; /* as it is read */
    struct buf trailers;
    struct http_body sent; /* as it is written: only its framing and what remains */
    bool done;
};

/* One request and its response. */
struct turn {
    struct exchange *exchange;
    struct message *request; /* until it is sent; it borrows from the box's input */
    struct buf head_text;    /* or from this, if it is held */
    struct buf options;      /* the value of its Connection header */
    size_t encoding_at;      /* where it had Transfer-Encoding */
    struct slice encoding;   /* and how that was spelled */
    int minor_version;
    bool is_head, offers_websocket, awaits_continue;
    bool keeps_alive;
    struct transfer up, down;

    bool heard;     /* anything from the upstream */
    bool responded; /* the final head is on its way to the box */
    bool filters;   /* the body goes through the exchange */
    bool filter_has_more;
    size_t
        content; /* bytes at the front of the upstream's input that the exchange has yet to take */
    struct buf filtered;
};

struct http1 {
    struct conn *conn;
    enum {
        HTTP1_IDLE,
        HTTP1_HOLDING,
        HTTP1_DIALLING,
        HTTP1_RELAYING,
        HTTP1_CLOSING,
        HTTP1_ABORTED
    } phase;
    struct peer box, upstream;
    struct uplink uplink;
    bool has_parsed, has_relayed; /* a request, before this one */
    int64_t deadline;             /* of an unfinished head, or of closing; otherwise 0 */
    struct turn turn;
};

/* Each of these four returns whether it got any further. */
bool http1_take_request(struct http1 *h);
bool http1_send_request(struct http1 *h);
bool http1_upload(struct http1 *h);
bool http1_download(struct http1 *h);

/* In http1_hold.c, for a request that waits for its budget. The last two are like those above. */
void http1_hold(struct http1 *h);
bool http1_await_budget(struct http1 *h);
bool http1_upload_held(struct http1 *h);

/* Ends the turn, and the connection, for a request that cannot be read. */
void http1_refuse(struct http1 *h, const struct err *why);
/* Ends the turn with the exchange's own answer. The connection goes on only if `may_go_on`, and
 * then only if the whole request has arrived. */
void http1_answer(struct http1 *h, bool may_go_on);
/* Ends the turn with a response that the box can tell is incomplete. */
void http1_break_off(struct http1 *h);
void http1_end_turn(struct http1 *h, bool keeps_alive);

/* Appends the headers with the framing of `sent`, and the empty line. */
bool http1_put_headers(struct buf *out, const struct message *message, const struct http_body *sent,
                       size_t encoding_at, struct slice encoding);
/* False if there is more than was announced. */
bool http1_put_content(struct buf *out, struct transfer *transfer, struct slice content);
/* Parses what the transfer has collected. */
int http1_take_trailers(struct transfer *transfer, struct message *out, struct err *e);
/* False if there was less than was announced. */
bool http1_put_end(struct buf *out, struct transfer *transfer, const struct message *trailers);
