/* post.h: an HTTP or HTTPS POST to an address that the operator gave.
 *
 * It follows no redirect, uses no proxy, and checks certificates. Each runs in a thread of its own,
 * so that no look-up or handshake holds up the loop, and libcurl is loaded only by the first. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

/* Beyond this many at once, post_start() fails with ERR_LIMIT. */
enum { POST_MAX_AT_ONCE = 32, POST_MAX_REPLY = 16 * 1024 };

struct post;

/* All of it is copied. */
struct post_request {
    const char *url, *content_type;
    const json_t *headers; /* an object of strings, or NULL */
    struct slice body;
    int64_t timeout_ms;      /* for the whole exchange; 0 means 10 seconds */
    const char *authorities; /* certificates in PEM to trust in place of the system's, or NULL */
};

struct post_reply {
    int status;
    int64_t retry_after_ms; /* 0 if it did not say */
    struct slice body;      /* at most POST_MAX_REPLY bytes of it; valid until the release */
};

struct post *post_start(const struct post_request *request, struct task *owner, struct err *e);
/* 0 until its owner is woken; then 1 with a reply of any status, or -1 if none came. No error
 * quotes the URL's path or a header's value. */
int post_outcome(struct post *post, struct post_reply *reply, struct err *e);
/* Gives it up if it is under way, and clears the pointer. Accepts NULL. */
void post_release(struct post **post);
