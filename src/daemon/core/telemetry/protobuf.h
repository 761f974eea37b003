/* protobuf.h: writing the wire format of Protocol Buffers. A failure shows in out->overflowed. */
#pragma once

#include "base/buf.h"

void protobuf_varint(struct buf *out, unsigned field, uint64_t value);
void protobuf_fixed64(struct buf *out, unsigned field, uint64_t value);
void protobuf_double(struct buf *out, unsigned field, double value);
void protobuf_bytes(struct buf *out, unsigned field, struct slice bytes);
void protobuf_text(struct buf *out, unsigned field, const char *text);
/* What is written between these two is a message in that field. */
size_t protobuf_open(struct buf *out, unsigned field);
void protobuf_close(struct buf *out, size_t opened);
