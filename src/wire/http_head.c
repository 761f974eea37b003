#include "wire/http.h"

#include "base/mem.h"
#include "wire/http_syntax.h"

/* Once a step has refused or run out of input, the later ones do nothing. */
struct parser {
    struct slice rest;
    enum { REFUSED = -1, STARVED, GOING } status;
    struct err *e;
    size_t max_size, max_headers;
    bool has_host, has_length, says_close, says_keep_alive;
};

static void refuse(struct parser *p, const char *why)
{
    if (p->status != GOING)
        return;
    err_set(p->e, &ERR_BAD_HTTP, "malformed HTTP: %s", why);
    p->status = REFUSED;
}

static bool has_byte(struct parser *p)
{
    if (p->status == GOING && p->rest.len == 0)
        p->status = STARVED;
    return p->status == GOING;
}

static bool accept_byte(struct parser *p, char wanted)
{
    struct slice taken;
    return has_byte(p) && p->rest.ptr[0] == (uint8_t)wanted && slice_take(&p->rest, 1, &taken);
}

static void expect(struct parser *p, const char *text, const char *why)
{
    for (; *text; text++)
        if (!accept_byte(p, *text))
            refuse(p, why);
}

/* Takes from `least` to `most` bytes of one class. */
static inline struct slice take_run(struct parser *p, bool (*belongs)(uint8_t), size_t least,
                                    size_t most, const char *why)
{
    struct slice run = slice_of(NULL, 0);
    if (p->status != GOING)
        return run;
    size_t len = 0;
    while (len < p->rest.len && len < most && belongs(p->rest.ptr[len]))
        len++;
    slice_take(&p->rest, len, &run);
    if (len < least && has_byte(p))
        refuse(p, why);
    return run;
}

static bool is_target(uint8_t c)
{
    return c > ' ' && c < 0x7f && c != '#';
}

static bool is_blank(uint8_t c)
{
    return c == ' ' || c == '\t';
}

struct slice http_trim(struct slice text)
{
    for (struct slice blank; text.len && is_blank(text.ptr[0]);)
        slice_take(&text, 1, &blank);
    while (text.len && is_blank(text.ptr[text.len - 1]))
        text.len--;
    return text;
}

bool http_next_item(struct slice *list, struct slice *item)
{
    while (list->len) {
        slice_split(list, ',', item);
        *item = http_trim(*item);
        if (item->len)
            return true;
    }
    return false;
}

static inline bool consists_of(struct slice text, bool (*belongs)(uint8_t))
{
    for (size_t i = 0; i < text.len; i++)
        if (!belongs(text.ptr[i]))
            return false;
    return true;
}

bool http_header_is_valid(struct http_header header)
{
    return header.name.len && consists_of(header.name, http_is_token) &&
           consists_of(header.value, http_is_text);
}

bool http_target_is_valid(struct slice target)
{
    return target.len && consists_of(target, is_target);
}

static int take_version(struct parser *p)
{
    const char *why = "the version is neither HTTP/1.1 nor HTTP/1.0";
    expect(p, "HTTP/1.", why);
    if (accept_byte(p, '0'))
        return 0;
    expect(p, "1", why);
    return 1;
}

static void take_request_line(struct parser *p, struct http_head *head)
{
    const char *why = "the request does not start with a method and a space";
    head->method = take_run(p, http_is_token, 1, HTTP_MAX_METHOD, why);
    expect(p, " ", why);
    why = "the target is empty, holds a byte that needs percent-encoding, or has no version";
    head->target = take_run(p, is_target, 1, SIZE_MAX, why);
    expect(p, " ", why);
    head->minor_version = take_version(p);
    expect(p, "\r\n", "the request line does not end with CRLF after the version");
}

static void take_status_line(struct parser *p, struct http_head *head)
{
    const char *why = "the status is not a number from 100 to 599";
    head->minor_version = take_version(p);
    expect(p, " ", why);
    uint64_t status = 0;
    slice_to_u64(take_run(p, http_is_digit, 3, 3, why), &status);
    if (status < 100 || status > 599)
        refuse(p, why);
    head->status = (int)status;
    if (accept_byte(p, ' '))
        head->reason = take_run(p, http_is_text, 0, SIZE_MAX, NULL);
    expect(p, "\r\n", "the status line holds a stray byte or does not end with CRLF");
}

static void note_length(struct parser *p, struct http_head *head, struct slice value)
{
    if (p->has_length)
        refuse(p, "Content-Length is repeated");
    if (!slice_to_u64(value, &head->body.remaining) || head->body.remaining > INT64_MAX)
        refuse(p, "Content-Length is not a plain number below 2^63");
    p->has_length = true;
}

static void note_encoding(struct parser *p, struct http_head *head, struct slice value)
{
    if (head->body.framing == HTTP_BODY_CHUNKED || !slice_equals_nocase(value, "chunked"))
        refuse(p, "Transfer-Encoding is something other than one 'chunked'");
    if (head->minor_version == 0)
        refuse(p, "HTTP/1.0 has no Transfer-Encoding");
    head->body.framing = HTTP_BODY_CHUNKED;
}

static void note_connection(struct parser *p, struct slice options)
{
    for (struct slice option; http_next_item(&options, &option);) {
        p->says_close |= slice_equals_nocase(option, "close");
        p->says_keep_alive |= slice_equals_nocase(option, "keep-alive");
    }
}

static void note_header(struct parser *p, struct http_head *head, struct http_header header)
{
    if (slice_equals_nocase(header.name, "content-length")) {
        note_length(p, head, header.value);
    } else if (slice_equals_nocase(header.name, "transfer-encoding")) {
        note_encoding(p, head, header.value);
    } else if (slice_equals_nocase(header.name, "connection")) {
        note_connection(p, header.value);
    } else if (slice_equals_nocase(header.name, "expect")) {
        head->expects_continue |=
            head->minor_version == 1 && slice_equals_nocase(header.value, "100-continue");
    } else if (slice_equals_nocase(header.name, "host")) {
        if (p->has_host)
            refuse(p, "Host is repeated");
        p->has_host = true;
    }
    if (p->has_length && head->body.framing == HTTP_BODY_CHUNKED)
        refuse(p, "Content-Length and Transfer-Encoding are both given");
}

static void take_header(struct parser *p, struct http_head *head)
{
    struct http_header header;
    header.name = take_run(p, http_is_token, 1, SIZE_MAX, "a header line starts without a name");
    expect(p, ":", "a header's name is not followed at once by a colon");
    header.value = http_trim(take_run(p, http_is_text, 0, SIZE_MAX, NULL));
    expect(p, "\r\n", "a header holds a control byte or does not end with CRLF");
    if (p->status != GOING)
        return;
    if (head->header_count == p->max_headers) {
        err_set(p->e, &ERR_HEAD_TOO_LARGE, "there are more than %zu headers", p->max_headers);
        p->status = REFUSED;
        return;
    }
    head->headers[head->header_count++] = header;
    note_header(p, head, header);
}

static void take_headers(struct parser *p, struct http_head *head)
{
    while (has_byte(p) && p->rest.ptr[0] != '\r')
        take_header(p, head);
    expect(p, "\r\n", "the head does not end with CRLF");
    head->keep_alive = !p->says_close && (head->minor_version == 1 || p->says_keep_alive);
}

static struct parser begin(struct slice in, size_t max_size, size_t max_headers,
                           struct http_head *head, struct err *e)
{
    struct slice none = slice_str("");
    *head = (struct http_head){.method = none, .target = none, .reason = none};
    return (struct parser){.rest = slice_of(in.ptr, min_u64(in.len, max_size)),
                           .status = GOING,
                           .e = e,
                           .max_size = max_size,
                           .max_headers = max_headers};
}

static int conclude(const struct parser *p, struct slice *in, struct http_body *body)
{
    if (p->status == STARVED && in->len >= p->max_size)
        return err_set(p->e, &ERR_HEAD_TOO_LARGE, "the HTTP head is longer than %zu bytes",
                       p->max_size);
    if (p->status != GOING)
        return p->status;
    body->done = body->framing == HTTP_BODY_LENGTH && body->remaining == 0;
    struct slice taken;
    slice_take(in, min_u64(in->len, p->max_size) - p->rest.len, &taken);
    return 1;
}

int http_take_request(struct slice *in, struct http_head *out, struct err *e)
{
    struct parser p = begin(*in, HTTP_MAX_HEAD, HTTP_MAX_REQUEST_HEADERS, out, e);
    take_request_line(&p, out);
    take_headers(&p, out);
    if (out->minor_version == 1 && !p.has_host)
        refuse(&p, "an HTTP/1.1 request needs a Host header");
    return conclude(&p, in, &out->body);
}

static int take_response(struct slice *in, bool to_head, struct http_head *out, struct err *e)
{
    struct parser p = begin(*in, HTTP_MAX_RESPONSE_HEAD, HTTP_MAX_HEADERS, out, e);
    take_status_line(&p, out);
    take_headers(&p, out);
    if (to_head || out->status < 200 || out->status == 204 || out->status == 304) {
        out->body = (struct http_body){.framing = HTTP_BODY_LENGTH};
    } else if (out->body.framing == HTTP_BODY_LENGTH && !p.has_length) {
        out->body.framing = HTTP_BODY_UNTIL_CLOSE;
        out->keep_alive = false;
    }
    return conclude(&p, in, &out->body);
}

int http_take_response(struct slice *in, struct http_head *out, struct err *e)
{
    return take_response(in, false, out, e);
}

int http_take_response_to_head(struct slice *in, struct http_head *out, struct err *e)
{
    return take_response(in, true, out, e);
}

int http_take_trailers(struct slice collected, struct http_head *out, struct err *e)
{
    struct parser p = begin(collected, HTTP_MAX_TRAILERS, HTTP_MAX_HEADERS, out, e);
    while (p.status == GOING && p.rest.len)
        take_header(&p, out);
    if (p.status == STARVED)
        return err_set(e, &ERR_BAD_HTTP, "malformed HTTP: the trailers are unfinished");
    return p.status == GOING ? 0 : -1;
}

bool http_find_header(const struct http_head *head, const char *name, struct slice *value)
{
    for (size_t i = 0; i < head->header_count; i++) {
        if (slice_equals_nocase(head->headers[i].name, name)) {
            *value = head->headers[i].value;
            return true;
        }
    }
    return false;
}
