/* A stream of requests or responses reads the same whole and in pieces. */
#include "fuzz.h"

#include "wire/http.h"

#include <inttypes.h>

typedef int head_taker(struct slice *, struct http_head *, struct err *);

static void note_field(struct buf *transcript, struct slice field)
{
    assert(!memchr(field.ptr, '\r', field.len) && !memchr(field.ptr, '\n', field.len) &&
           !memchr(field.ptr, '\0', field.len));
    buf_append(transcript, field.ptr, field.len);
    buf_append(transcript, "\n", 1);
}

static void note_head(struct buf *transcript, const struct http_head *head)
{
    buf_printf(transcript, "%d %d %d %d %" PRIu64 "\n", head->status, head->minor_version,
               head->keep_alive, head->body.framing, head->body.remaining);
    note_field(transcript, head->method);
    note_field(transcript, head->target);
    note_field(transcript, head->reason);
    for (size_t i = 0; i < head->header_count; i++) {
        assert(http_header_is_valid(head->headers[i]));
        note_field(transcript, head->headers[i].name);
        note_field(transcript, head->headers[i].value);
    }
}

static void note_trailers(struct buf *transcript, struct buf *collected)
{
    struct http_head head;
    struct err e;
    assert(!collected->overflowed);
    if (http_take_trailers(buf_slice(collected), &head, &e) == 0)
        note_head(transcript, &head);
    buf_free(collected);
}

/* Takes all that can be taken. A body that is done means that a head comes next. */
static int drain(head_taker *take, struct slice *in, struct http_body *body, struct buf *transcript,
                 struct err *e)
{
    for (;;) {
        if (body->done) {
            struct http_head head;
            int result = take(in, &head, e);
            if (result <= 0)
                return result;
            note_head(transcript, &head);
            head.body.trailers = body->trailers;
            *body = head.body;
        }
        struct slice content;
        int result = http_body_take(body, in, &content, e);
        if (result < 0 || (result == 0 && !body->done))
            return result;
        assert((content.len > 0) == (result == 1));
        buf_append(transcript, content.ptr, content.len);
        if (body->done && body->trailers->len)
            note_trailers(transcript, body->trailers);
    }
}

static void transcribe(head_taker *take, struct slice input, size_t piece, struct buf *transcript)
{
    AUTO_BUF struct buf trailers = {.max = HTTP_MAX_TRAILERS};
    struct http_body body = {.done = true, .trailers = &trailers};
    struct slice arrived = slice_of(input.ptr, 0), part;
    while (input.len) {
        slice_take(&input, min_u64(input.len, piece), &part);
        arrived.len += part.len;
        struct err e;
        if (drain(take, &arrived, &body, transcript, &e) < 0) {
            assert(e.kind == &ERR_BAD_HTTP || e.kind == &ERR_HEAD_TOO_LARGE);
            buf_printf(transcript, "refused: %s", e.cause);
            return;
        }
    }
    buf_printf(transcript, "%zu left, done: %d", arrived.len, body.done);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    head_taker *const takers[] = {http_take_request, http_take_response,
                                  http_take_response_to_head};
    struct slice input = slice_of(data, size);
    for (size_t i = 0; i < ARRAY_LEN(takers); i++) {
        AUTO_BUF struct buf whole = {.max = MIB(16)};
        AUTO_BUF struct buf pieces = {.max = MIB(16)};
        transcribe(takers[i], input, SIZE_MAX, &whole);
        transcribe(takers[i], input, fuzz_piece_size(input), &pieces);
        assert(fuzz_same(buf_slice(&whole), buf_slice(&pieces)));
    }
    return 0;
}
