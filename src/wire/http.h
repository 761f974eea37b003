/* http.h: a strict HTTP/1.1 codec with no I/O. It requires CRLF and exactly one way of framing a
 * body, and refuses whatever two parsers could read differently. Slices borrow from the input.
 * Failures are ERR_BAD_HTTP or ERR_HEAD_TOO_LARGE, and the connection cannot be used after one. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum {
    HTTP_MAX_HEAD = 32 * 1024, /* of a request */
    HTTP_MAX_REQUEST_HEADERS = 100,
    HTTP_MAX_RESPONSE_HEAD = 64 * 1024, /* cookies and content policies make these long */
    HTTP_MAX_HEADERS = 256,
    HTTP_MAX_METHOD = 32,
    HTTP_MAX_CHUNK_EXTRAS = 16 * 1024, /* all of one body's chunk extensions and trailers */
    HTTP_MAX_TRAILERS = 2 * HTTP_MAX_CHUNK_EXTRAS, /* as collected, with their line ends */
};

struct http_header {
    struct slice name, value;
};

/* Where a body ends. The members after `trailers` belong to http_body_take(). */
struct http_body {
    enum { HTTP_BODY_LENGTH, HTTP_BODY_CHUNKED, HTTP_BODY_UNTIL_CLOSE } framing;
    uint64_t remaining; /* with HTTP_BODY_LENGTH, at first the whole length: 0 if there is none */
    bool done;
    struct buf *trailers; /* the caller may set it, to collect them for http_take_trailers() */
    int chunk_state;
    unsigned size_digits;
    size_t overhead;
};

struct http_head {
    struct slice method, target; /* of a request */
    int status;                  /* of a response */
    struct slice reason;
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
int http_take_response_to_head(struct slice *in, struct http_head *out, struct err *e);
/* Fills only the headers, from what a finished body has collected. */
int http_take_trailers(struct slice collected, struct http_head *out, struct err *e);
/* Finds the first header with this name, in any case. */
bool http_find_header(const struct http_head *head, const char *name, struct slice *value);
/* Takes the next item of a comma-separated value, without its blanks. Skips empty ones. */
bool http_next_item(struct slice *list, struct slice *item);
struct slice http_trim(struct slice value);
/* Whether the parser would accept it, for what did not come from the parser. */
bool http_header_is_valid(struct http_header header);
bool http_target_is_valid(struct slice target);

/* Takes framing and at most one run of content from in. 1 with content that is not empty; 0 when
 * the body is done or more input is needed (body->done tells which); -1 if it is refused.
 * Chunk extensions are checked and dropped, as are trailers that nobody collects. */
int http_body_take(struct http_body *body, struct slice *in, struct slice *content, struct err *e);

/* Appends one line, whole or not at all. Refuses a header that is not valid. */
bool http_put_header(struct buf *out, struct http_header header);
/* Appends one chunk, whole or not at all. Empty content writes nothing. */
bool http_put_chunk(struct buf *out, struct slice content);
bool http_put_last_chunk(struct buf *out);
const char *http_status_text(int status);
