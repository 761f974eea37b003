#include "wire/websocket.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdio.h>

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    BIT_FINAL = 0x80,
    BITS_RESERVED = 0x70,
    BITS_OPCODE = 0x0f,
    BIT_MASKED = 0x80,
    BITS_LENGTH = 0x7f,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
    MASK_SIZE = 4,
    KEY_SIZE = 16,
    STATUS_SIZE = 2,
};

static bool header_lists(const struct http_head *head, const char *name, const char *wanted)
{
    for (size_t i = 0; i < head->header_count; i++) {
        if (!slice_equals_nocase(head->headers[i].name, name))
            continue;
        for (struct slice list = head->headers[i].value, item; http_next_item(&list, &item);)
            if (slice_equals_nocase(item, wanted))
                return true;
    }
    return false;
}

int websocket_read_opening(const struct http_head *head, struct websocket_challenge *out,
                           struct err *e)
{
    struct slice key;
    AUTO_BUF struct buf nonce = {.max = 2 * (size_t)KEY_SIZE};
    if (!slice_equals(head->method, "GET") || head->minor_version != 1 ||
        head->body.framing != HTTP_BODY_LENGTH || head->body.remaining ||
        !header_lists(head, "Connection", "upgrade") ||
        !header_lists(head, "Upgrade", "websocket") ||
        !header_lists(head, "Sec-WebSocket-Version", "13") ||
        !http_find_header(head, "Sec-WebSocket-Key", &key) || !text_base64_decode(&nonce, key) ||
        nonce.len != KEY_SIZE) {
        err_set(e, &ERR_INVALID, "this request does not open a WebSocket");
        return err_remedy(e, "Use a client for version 13, which RFC 6455 describes.");
    }
    snprintf(out->text, sizeof out->text, "%.24s" KEY_SUFFIX, (const char *)key.ptr);
    return 0;
}

static size_t width_of_length(uint64_t length)
{
    return length < LENGTH_16 ? 0 : length <= UINT16_MAX ? 2 : 8;
}

static int refuse(const char *what, struct err *e)
{
    return err_set(e, &ERR_INVALID, "a WebSocket frame %s", what);
}

static int check_start(uint64_t first, uint64_t second, struct err *e)
{
    uint64_t opcode = first & BITS_OPCODE;
    bool is_control = opcode >= WEBSOCKET_CLOSE;
    if (first & BITS_RESERVED || opcode > (is_control ? WEBSOCKET_PONG : WEBSOCKET_BINARY))
        return refuse("is of an unknown kind", e);
    if (!(second & BIT_MASKED))
        return refuse("has no mask", e);
    if (is_control && (!(first & BIT_FINAL) || (second & BITS_LENGTH) > WEBSOCKET_MAX_CONTROL))
        return refuse("for control is split or too long", e);
    return 0;
}

int websocket_take(struct slice *in, struct websocket_frame *out, struct buf *payload,
                   struct err *e)
{
    struct slice rest = *in, mask, masked;
    uint64_t first, second;
    if (!slice_take_uint(&rest, 1, &first) || !slice_take_uint(&rest, 1, &second))
        return 0;
    if (check_start(first, second, e) < 0)
        return -1;
    uint64_t length = second & BITS_LENGTH;
    size_t width = length == LENGTH_64 ? 8 : length == LENGTH_16 ? 2 : 0;
    if (width && !slice_take_uint(&rest, width, &length))
        return 0;
    if (width != width_of_length(length))
        return refuse("has a padded length", e);
    if (length > payload->max)
        return err_set(e, &ERR_TOO_LARGE, "a WebSocket frame can be at most %zu bytes here",
                       payload->max);
    if (!slice_take(&rest, MASK_SIZE, &mask) || !slice_take(&rest, length, &masked))
        return 0;
    buf_consume(payload, payload->len);
    buf_append(payload, masked.ptr, masked.len);
    for (size_t i = 0; i < payload->len; i++)
        payload->data[i] ^= mask.ptr[i % MASK_SIZE];
    *out = (struct websocket_frame){first & BITS_OPCODE, first & BIT_FINAL};
    *in = rest;
    return 1;
}

bool websocket_put(struct buf *out, enum websocket_opcode opcode, struct slice payload)
{
    size_t width = width_of_length(payload.len);
    if (!buf_reserve(out, 2 + width + payload.len))
        return false;
    buf_append_uint(out, 1, BIT_FINAL | opcode);
    buf_append_uint(out, 1, width == 8 ? LENGTH_64 : width == 2 ? LENGTH_16 : payload.len);
    if (width)
        buf_append_uint(out, width, payload.len);
    return buf_append(out, payload.ptr, payload.len);
}

bool websocket_put_close(struct buf *out, enum websocket_status status, const char *reason)
{
    struct slice given = slice_str(reason);
    AUTO_BUF struct buf repaired = {.max = 3 * given.len}, payload = {.max = WEBSOCKET_MAX_CONTROL};
    text_repair_utf8(&repaired, given);
    struct slice text =
        slice_of(repaired.data, min_u64(repaired.len, WEBSOCKET_MAX_CONTROL - STATUS_SIZE));
    while (!text_is_utf8(text))
        text.len--;
    buf_append_uint(&payload, STATUS_SIZE, status);
    buf_append(&payload, text.ptr, text.len);
    return websocket_put(out, WEBSOCKET_CLOSE, buf_slice(&payload));
}
