/* exchange.h: one HTTP request and its response, whatever the version: the decision, credentials
 * going out, and secrets kept from coming back. It does no I/O, and sees a request's body only
 * where that decides what the request can cost. */
#pragma once

#include "gate/conn.h"
#include "wire/http.h"

/* What an exchange may add to a head. */
enum { EXCHANGE_SPARE_HEADERS = POLICY_MAX_SECRETS + 5 };

/* A head or trailers, with no pseudo-headers and no Transfer-Encoding. The slices borrow from the
 * caller; those that an exchange puts in their place last until it is freed. */
struct message {
    struct slice method, target; /* the path and query */
    struct slice authority; /* of HTTP/2, or of an absolute target; Host is among the headers */
    bool has_body;          /* of a request: chunked, a length above 0, or no END_STREAM yet */
    int status;
    struct slice reason; /* of an HTTP/1 response */
    size_t header_count; /* at most HTTP_MAX_HEADERS from the caller */
    struct http_header headers[HTTP_MAX_HEADERS + EXCHANGE_SPARE_HEADERS];
};

/* On each answer of the gate's own, and on no other: denied, failed or service. */
#define EXCHANGE_OWN_HEADER "Hutch-Gate"

struct exchange;

/* From the daemon's `keys` message. */
int identity_take_keys(const json_t *keys, struct err *e);

/* Decides, reports a denial, and rewrites request for the upstream. Secrets go in only if
 * conn->secure. It needs no upstream yet. */
struct exchange *exchange_begin(struct conn *conn, struct message *request);
/* Whether nothing of it may go upstream until exchange_await_budget() says so. */
bool exchange_is_held(const struct exchange *x);
/* The body of a held request, which is then sent from here; NULL if it is not to be gathered. */
struct buf *exchange_held_body(const struct exchange *x);
void exchange_hold_content(struct exchange *x, struct slice content);
/* 0 until the connection is woken or more of the body has come; 1; or -1 with our own answer. */
int exchange_await_budget(struct exchange *x, bool body_is_whole);
/* Its head is on its way to the upstream, so it has to be paid for. */
void exchange_note_sent(struct exchange *x);
/* Removes from a request's trailers what its head could not have held. */
void exchange_request_trailers(struct exchange *x, struct message *trailers);
/* For what could not be parsed as a request: reports it, and has an answer of our own. */
struct exchange *exchange_refuse(struct conn *conn, const struct err *why);
/* There is no upstream, or it broke off before its response: reports that, and has an answer. */
void exchange_fail(struct exchange *x, const struct dial_failure *failure);
/* Whether the gate answers it, as for a denial or the door's own service: then nothing of the
 * request goes upstream. The head has a Content-Length. */
bool exchange_own_answer(const struct exchange *x, struct message *head, struct slice *body);

/* Rewrites an interim or final head for the box. If a final one has no Content-Length afterwards,
 * the body's length is unknown. After 101, what the upstream sends counts as the body. If it
 * returns false, the response cannot be passed on and there is an answer of our own instead. */
bool exchange_response(struct exchange *x, struct message *response, bool has_body);
/* Whether the body can go to the box as it is, without the next two calls. */
bool exchange_leaves_body(const struct exchange *x);
/* Takes from *in and appends to out, stopping once out holds `enough` bytes or up to 128 KiB more,
 * for which out must have room. Call it again, even with nothing more, for as long as it returns 1;
 * 0 means that it needs input, and -1 that the body is corrupt. */
int exchange_body(struct exchange *x, struct slice *in, struct buf *out, size_t enough);
/* Appends what was held back, at most 64 KiB. False if the body was cut short. */
bool exchange_body_end(struct exchange *x, struct buf *out);
void exchange_trailers(struct exchange *x, struct message *trailers);

/* Reports the request if it has not been. Accepts NULL. */
void exchange_free(struct exchange *x);
/* Drops the identity tokens and the cookies' digests that are kept for a box. */
void exchange_forget_box(const struct box *box);
