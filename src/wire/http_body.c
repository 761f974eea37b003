#include "wire/http.h"

#include "base/mem.h"
#include "wire/http_syntax.h"

enum { MAX_SIZE_DIGITS = 16 };

/* What the next byte of a chunked body belongs to. */
enum chunk_state {
    SIZE,
    EXTENSION,
    QUOTED,
    ESCAPED,
    SIZE_LF,
    CONTENT,
    CONTENT_CR,
    CONTENT_LF,
    TRAILER_START,
    TRAILER_NAME,
    TRAILER_VALUE,
    TRAILER_LF,
    FINAL_LF,
    FINISHED,
    BROKEN,
};

static enum chunk_state after_size_byte(struct http_body *body, uint8_t c)
{
    int digit = http_hex_value(c);
    if (digit >= 0) {
        if (++body->size_digits > MAX_SIZE_DIGITS || body->remaining > INT64_MAX / 16)
            return BROKEN;
        body->remaining = body->remaining * 16 + (unsigned)digit;
        return SIZE;
    }
    if (body->size_digits == 0)
        return BROKEN;
    body->size_digits = 0;
    return c == '\r' ? SIZE_LF : c == ';' ? EXTENSION : BROKEN;
}

static enum chunk_state after_byte(struct http_body *body, uint8_t c)
{
    switch ((enum chunk_state)body->chunk_state) {
    case SIZE:
        return after_size_byte(body, c);
    case EXTENSION:
        return c == '\r' ? SIZE_LF : c == '"' ? QUOTED : http_is_text(c) ? EXTENSION : BROKEN;
    case QUOTED:
        return c == '"' ? EXTENSION : c == '\\' ? ESCAPED : http_is_text(c) ? QUOTED : BROKEN;
    case ESCAPED:
        return http_is_text(c) ? QUOTED : BROKEN;
    case SIZE_LF:
        return c != '\n' ? BROKEN : body->remaining ? CONTENT : TRAILER_START;
    case CONTENT_CR:
        return c == '\r' ? CONTENT_LF : BROKEN;
    case CONTENT_LF:
        return c == '\n' ? SIZE : BROKEN;
    case TRAILER_START:
        return c == '\r' ? FINAL_LF : http_is_token(c) ? TRAILER_NAME : BROKEN;
    case TRAILER_NAME:
        return c == ':' ? TRAILER_VALUE : http_is_token(c) ? TRAILER_NAME : BROKEN;
    case TRAILER_VALUE:
        return c == '\r' ? TRAILER_LF : http_is_text(c) ? TRAILER_VALUE : BROKEN;
    case TRAILER_LF:
        return c == '\n' ? TRAILER_START : BROKEN;
    case FINAL_LF:
        return c == '\n' ? FINISHED : BROKEN;
    case CONTENT:
    case FINISHED:
    case BROKEN:
        break;
    }
    return BROKEN;
}

static bool is_extra(enum chunk_state state)
{
    return (state >= EXTENSION && state <= ESCAPED) ||
           (state >= TRAILER_NAME && state <= TRAILER_LF);
}

static const char *fault_in(enum chunk_state state)
{
    if (state <= SIZE_LF)
        return "a chunk does not start with a plain hexadecimal size, valid extensions and CRLF";
    if (state <= CONTENT_LF)
        return "a chunk's content is not followed by CRLF";
    return "the last chunk is not followed by valid trailers and CRLF";
}

/* Stops at content, at the body's end, or when the input runs out. */
static int take_chunk_framing(struct http_body *body, struct slice *in, struct err *e)
{
    struct slice byte;
    while (body->chunk_state != CONTENT && !body->done && slice_take(in, 1, &byte)) {
        enum chunk_state next = after_byte(body, byte.ptr[0]);
        if (next == BROKEN)
            return err_set(e, &ERR_BAD_HTTP, "malformed HTTP: %s", fault_in(body->chunk_state));
        if (is_extra(next) && ++body->overhead > HTTP_MAX_CHUNK_EXTRAS)
            return err_set(e, &ERR_HEAD_TOO_LARGE,
                           "chunk extensions and trailers are longer than %d bytes",
                           HTTP_MAX_CHUNK_EXTRAS);
        if (body->trailers && next >= TRAILER_START && next <= TRAILER_LF &&
            body->chunk_state != SIZE_LF)
            buf_append(body->trailers, byte.ptr, 1);
        body->chunk_state = (int)next;
        body->done = next == FINISHED;
    }
    return 0;
}

int http_body_take(struct http_body *body, struct slice *in, struct slice *content, struct err *e)
{
    *content = slice_of(NULL, 0);
    if (body->framing == HTTP_BODY_CHUNKED && take_chunk_framing(body, in, e) < 0)
        return -1;
    if (body->done || in->len == 0)
        return 0;
    if (body->framing == HTTP_BODY_UNTIL_CLOSE)
        return slice_take(in, in->len, content);
    slice_take(in, min_u64(in->len, body->remaining), content);
    body->remaining -= content->len;
    if (body->remaining == 0 && body->framing == HTTP_BODY_CHUNKED)
        body->chunk_state = CONTENT_CR;
    else if (body->remaining == 0)
        body->done = true;
    return content->len > 0;
}
