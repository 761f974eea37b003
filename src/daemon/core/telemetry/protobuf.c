#include "daemon/core/telemetry/protobuf.h"

#include <endian.h>
#include <string.h>

enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2 };

struct varint {
    uint8_t bytes[10];
    size_t len;
};

static struct varint varint_of(uint64_t value)
{
    struct varint v = {0};
    for (; value > 0x7f; value >>= 7)
        v.bytes[v.len++] = (uint8_t)(value | 0x80);
    v.bytes[v.len++] = (uint8_t)value;
    return v;
}

static void put_varint(struct buf *out, uint64_t value)
{
    struct varint v = varint_of(value);
    buf_append(out, v.bytes, v.len);
}

static void put_tag(struct buf *out, unsigned field, enum wire_type type)
{
    put_varint(out, field << 3 | type);
}

void protobuf_varint(struct buf *out, unsigned field, uint64_t value)
{
    put_tag(out, field, VARINT);
    put_varint(out, value);
}

void protobuf_fixed64(struct buf *out, unsigned field, uint64_t value)
{
    put_tag(out, field, FIXED64);
    value = htole64(value);
    buf_append(out, &value, sizeof value);
}

void protobuf_double(struct buf *out, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    protobuf_fixed64(out, field, bits);
}

void protobuf_bytes(struct buf *out, unsigned field, struct slice bytes)
{
    put_tag(out, field, DELIMITED);
    put_varint(out, bytes.len);
    if (bytes.len)
        buf_append(out, bytes.ptr, bytes.len);
}

void protobuf_text(struct buf *out, unsigned field, const char *text)
{
    protobuf_bytes(out, field, slice_str(text));
}

size_t protobuf_open(struct buf *out, unsigned field)
{
    put_tag(out, field, DELIMITED);
    return out->len;
}

void protobuf_close(struct buf *out, size_t opened)
{
    size_t len = out->len - opened;
    struct varint v = varint_of(len);
    if (!buf_append(out, v.bytes, v.len))
        return;
    memmove(out->data + opened + v.len, out->data + opened, len);
    memcpy(out->data + opened, v.bytes, v.len);
}
