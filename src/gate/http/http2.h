/* http2.h: the state of PROTOCOL_HTTP2. Private to this folder.
 *
 * Each side has a session of its own, and a stream joins one of each. The sender of a body gets
 * credit for its stream only as the other side takes the bytes. */
#pragma once

#include "gate/http/relay.h"

#include <nghttp2/nghttp2.h>

enum {
    HTTP2_MAX_STREAMS = 128,
    HTTP2_FIRST_STREAM_LIMIT = 100,  /* until the server names its own, which is rarely lower */
    HTTP2_MAX_STREAMS_OF_BOX = 2048, /* each may hold heads and trailers, outside any window */
    HTTP2_MAX_LIMIT_CHANGES = 64,    /* each is kept until the box acknowledges it */
    HTTP2_BOX_WINDOW = 256 * 1024,   /* for a stream, and for the connection */
    HTTP2_UPSTREAM_WINDOW = 1024 * 1024,
    /* What stalled streams hold is not counted against their connection's window, so that they do
     * not stall the others, up to these amounts: for one side, and for all of a box. */
    HTTP2_MAX_LOAN = 16 * 1024 * 1024,
    HTTP2_LOAN_POOL = 64 * 1024 * 1024,
    HTTP2_MAX_QUEUED_FRAMES = 512, /* a peer that leaves more unread is not listened to */
    HTTP2_RESET_BURST = 500,
    HTTP2_RESETS_PER_SECOND = 30,
};

/* The fields of a head or of trailers, pseudo-headers included. */
struct block {
    struct buf bytes;
    size_t count, size;
    bool too_large;
};

struct side {
    struct http2 *h;
    struct peer peer;
    nghttp2_session *session; /* the upstream's is NULL once it is gone */
    struct block block;       /* that is arriving */
    size_t max_head;
    size_t held, owed, borrowed; /* bytes of its bodies: with us; not yet credited; on loan */
};

/* A stream as one side knows it, with the body that this side sends. */
struct half {
    int32_t id; /* 0 until the upstream is asked */
    bool open;
    struct buf data;
    struct block trailers;
    bool ended;     /* by its sender */
    bool delivered; /* to the other side, to its end */
    bool was_reset; /* by this side's peer */
};

struct stream {
    LIST_ENTRY(stream) link;
    struct http2 *h;
    struct exchange *exchange;
    struct message *held;   /* the request, while it waits for its budget */
    struct block held_head; /* what that borrows from */
    struct half box, upstream;
    bool is_head, is_grpc, has_length;
    bool responded;
    bool filters, filter_has_more;
    struct buf filtered; /* or our own answer */
    bool stops_upload;   /* the upstream has closed the stream, with this code */
    uint32_t code;
};

struct http2 {
    struct conn *conn;
    struct side box, upstream;
    struct uplink uplink;
    LIST_HEAD(, stream) streams;
    size_t stream_count;
    uint32_t stream_limit, limit_changes; /* as the box was told */
    bool wants_upstream, said_goaway, closing;
    int64_t deadline;    /* of an unfinished head, or of closing; otherwise 0 */
    int64_t resets_paid; /* the time at which the allowance of resets is whole again */
};

/* What all of a box's connections have together. */
struct http2_use {
    size_t streams, borrowed;
};

/* http2.c */
struct http2_use http2_use_of(const struct box *box);
/* No more streams are taken; those under way go on. */
void http2_go_away(struct http2 *h, uint32_t code);

/* http2_session.c */
void http2_side_open(struct http2 *h, struct side *side, struct flow **flow);
/* Gives its peer the credit that is due for the connection. */
void http2_side_settle(struct side *side);
void http2_side_drop(struct side *side);

/* http2_stream.c: what the sessions have seen. */
void stream_begin(struct http2 *h, int32_t id, bool ends);
/* For one that is held. Returns whether it no longer is. */
bool stream_await_budget(struct stream *s);
void stream_respond(struct stream *s, bool ends);
void stream_closed_by_box(struct stream *s, uint32_t code);
void stream_closed_by_upstream(struct stream *s, uint32_t code);
/* Frees it if neither side knows it any more. */
void stream_release(struct stream *s);

/* http2_body.c */
void stream_take_data(struct stream *s, struct side *from, struct slice bytes);
/* Has the other side look again at what `from` has sent. */
void stream_resume(struct stream *s, const struct side *from);
/* Forgets what `from` has sent, and credits it. */
void stream_discard(struct stream *s, struct side *from);
nghttp2_data_provider stream_upload(struct stream *s);
nghttp2_data_provider stream_download(struct stream *s);

static inline struct half *stream_half(struct stream *s, const struct side *side)
{
    return side == &s->h->box ? &s->box : &s->upstream;
}

/* http2_fields.c */
struct field_list {
    size_t count;
    nghttp2_nv fields[HTTP_MAX_HEADERS + EXCHANGE_SPARE_HEADERS + 4];
    char status[12];
};

void block_add(struct block *block, struct http_header field, bool sensitive, size_t max_size);
void block_clear(struct block *block);
/* The message borrows from the block. */
void block_read(const struct block *block, struct message *out);
/* These borrow from the message. A value that is not the origin's own is never indexed, since the
 * gate put it there. `origin` may be NULL. */
void list_request(struct field_list *list, const struct message *request, const char *scheme,
                  const struct block *origin);
void list_response(struct field_list *list, const struct message *response,
                   const struct block *origin);
void list_trailers(struct field_list *list, const struct message *trailers,
                   const struct block *origin);
