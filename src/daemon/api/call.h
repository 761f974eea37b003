/* call.h: a request to the native API from within a handler, with that handler's caller. It passes
 * the same checks as one from outside, so a front that is built on these cannot skip any.
 *
 * Whatever a call waits for wakes the handler that made it. Dropping one is like closing its
 * connection. */
#pragma once

#include "daemon/api/exchange.h"

struct call;

struct call_request {
    const char *method;
    const char *path; /* as in a route; the next three fill it in, and are encoded here */
    const char *id, *name;
    int64_t process;
    json_t *query;          /* taken: {NAME: a string, number or boolean, or an array of those} */
    json_t *body;           /* taken; for a route with a JSON body */
    const char *repeat_key; /* its Idempotency-Key */
};

/* A failure shows in the first step. */
struct call *call_begin(struct exchange *x, struct call_request request);
/* 0 until it is over; then 1 or -1. Output may be left to read either way. */
int call_step(struct call *call, struct err *e);
/* The JSON reply of a call that has succeeded, which it still owns; NULL if there is none. */
json_t *call_reply(const struct call *call);
/* Clears the pointer. Accepts NULL. */
void call_drop(struct call **call);

/* For a route that streams its response. It waits while about 256 KiB are unread. */
/* Whether the response has begun, as its head would show. */
bool call_is_streaming(const struct call *call);
struct slice call_output(const struct call *call);
void call_consume(struct call *call, size_t len);
/* The next whole line of an NDJSON response, for the caller to free; or NULL. */
json_t *call_take_line(struct call *call);

/* For a route that streams its body. */
/* Whether FRAME_MAX_DATA more bytes can be sent now. */
bool call_has_room(const struct call *call);
void call_send(struct call *call, struct slice bytes);
void call_end_body(struct call *call);
