/* Writing HTTP/1.1, with framing that is always our own. */
#include "gate/http/http1.h"

#include "gate/http/hop.h"

#include <inttypes.h>

static void put_framing(struct buf *out, const struct http_body *sent, struct slice name)
{
    if (sent->framing == HTTP_BODY_CHUNKED)
        buf_printf(out, "%.*s: chunked\r\n", (int)name.len, name.ptr);
    else
        buf_printf(out, "%.*s: %" PRIu64 "\r\n", (int)name.len, name.ptr, sent->remaining);
}

bool http1_put_headers(struct buf *out, const struct message *message, const struct http_body *sent,
                       size_t encoding_at, struct slice encoding)
{
    bool chunked = sent->framing == HTTP_BODY_CHUNKED;
    bool owes_length = sent->framing == HTTP_BODY_LENGTH;
    for (size_t i = 0; i < message->header_count; i++) {
        struct http_header header = message->headers[i];
        if (chunked && i == encoding_at)
            put_framing(out, sent, encoding);
        if (slice_equals_nocase(header.name, "content-length")) {
            if (owes_length)
                put_framing(out, sent, header.name);
            owes_length = false;
        } else if (!field_is(header.name, "transfer-encoding") &&
                   !field_is(header.name, "content-length") && !http_put_header(out, header)) {
            return false;
        }
    }
    if (chunked && encoding_at >= message->header_count)
        put_framing(out, sent, encoding);
    if (owes_length && sent->remaining)
        put_framing(out, sent, slice_str("Content-Length"));
    return buf_append(out, "\r\n", 2) && !out->overflowed;
}

bool http1_put_content(struct buf *out, struct transfer *transfer, struct slice content)
{
    struct http_body *sent = &transfer->sent;
    if (sent->framing == HTTP_BODY_CHUNKED)
        return http_put_chunk(out, content);
    if (sent->framing == HTTP_BODY_LENGTH) {
        if (content.len > sent->remaining)
            return false;
        sent->remaining -= content.len;
    }
    return buf_append(out, content.ptr, content.len);
}

int http1_take_trailers(struct transfer *transfer, struct message *out, struct err *e)
{
    out->header_count = 0;
    if (transfer->trailers.len == 0)
        return 0;
    struct http_head head;
    if (http_take_trailers(buf_slice(&transfer->trailers), &head, e) < 0)
        return -1;
    hop_copy_headers(out, &head);
    hop_clean_trailers(out);
    return 0;
}

bool http1_put_end(struct buf *out, struct transfer *transfer, const struct message *trailers)
{
    transfer->done = true;
    if (transfer->sent.framing != HTTP_BODY_CHUNKED)
        return transfer->sent.remaining == 0;
    buf_append(out, "0\r\n", 3);
    for (size_t i = 0; i < trailers->header_count; i++)
        if (!http_put_header(out, trailers->headers[i]))
            return false;
    return buf_append(out, "\r\n", 2);
}
