/* http.h: a strict HTTP/1.1 codec with no I/O. It requires CRLF and exactly one way of framing a
 * body, and refuses whatever two parsers could read differently. Slices borrow from the input.
 * Failures are ERR_BAD_HTTP or ERR_HEAD_TOO_LARGE, and the connection cannot be used after one. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum {
    HTTP_MAX_HEAD = 32 * 1024,
    HTTP_MAX_HEADERS = 100,
    HTTP_MAX_METHOD = 32,
    HTTP_MAX_CHUNK_EXTRAS = 16 * 1024, /* all of one body's chunk extensions and trailers */
};

struct http_header {
    struct slice name, value;
};

/* Where a body ends. Its other members belong to http_body_take(). */
struct http_body {
    enum { HTTP_BODY_LENGTH, HTTP_BODY_CHUNKED, HTTP_BODY_UNTIL_CLOSE } framing;
    uint64_t remaining; /* with HTTP_BODY_LENGTH, at first the whole length: 0 if there is none */
    bool done;
    int chunk_state;
    unsigned size_digits;
    size_t overhead;
};

struct http_head {
    struct slice method, target; /* of a request */
    int status;                  /* of a response */
    int minor_version;
    bool keep_alive;
    bool expects_continue;
    size_t header_count;
    struct http_header headers[HTTP_MAX_HEADERS];
    struct http_body body;
};

/* 1 when a whole head was taken from in; 0 if more input is needed; -1 if it is refused, which
 * happens at the first byte or line that rules it out. The target is visible ASCII without '#';
 * its form, and the value of Host, are for the caller to judge. */
int http_take_request(struct slice *in, struct http_head *out, struct err *e);
/* The same for the response to any method but HEAD and CONNECT. */
int http_take_response(struct slice *in, struct http_head *out, struct err *e);
/* Finds the first header with this name, in any case. */
bool http_find_header(const struct http_head *head, const char *name, struct slice *value);

/* Takes framing and at most one run of content from in. 1 with content that is not empty; 0 when
 * the body is done or more input is needed (body->done tells which); -1 if it is refused.
 * Chunk extensions and trailers are checked and dropped. */
int http_body_take(struct http_body *body, struct slice *in, struct slice *content, struct err *e);

/* Appends one chunk, whole or not at all. Empty content writes nothing. */
bool http_put_chunk(struct buf *out, struct slice content);
bool http_put_last_chunk(struct buf *out);
const char *http_status_text(int status);
