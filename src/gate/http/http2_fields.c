/* Between the fields of HTTP/2 and a message. */
#include "gate/http/http2.h"

#include "gate/http/hop.h"

#include <stdio.h>

/* In a block a field is: length, name, length, whether it is sensitive, value. */
enum { LENGTH_WIDTH = 4, FIELD_COST = 32 };

void block_add(struct block *block, struct http_header field, bool sensitive, size_t max_size)
{
    bool is_pseudo = field.name.len && field.name.ptr[0] == ':';
    block->count += !is_pseudo;
    block->size += field.name.len + field.value.len + FIELD_COST;
    block->too_large |= block->size > max_size || block->count > HTTP_MAX_HEADERS;
    if (block->too_large)
        return;
    block->bytes.max = max_size;
    buf_append_uint(&block->bytes, LENGTH_WIDTH, field.name.len);
    buf_append(&block->bytes, field.name.ptr, field.name.len);
    buf_append_uint(&block->bytes, LENGTH_WIDTH, field.value.len);
    buf_append_uint(&block->bytes, 1, sensitive);
    buf_append(&block->bytes, field.value.ptr, field.value.len);
}

void block_clear(struct block *block)
{
    buf_free(&block->bytes);
    *block = (struct block){0};
}

static bool take_field(struct slice *in, struct http_header *out)
{
    uint64_t len, sensitive;
    return slice_take_uint(in, LENGTH_WIDTH, &len) && slice_take(in, len, &out->name) &&
           slice_take_uint(in, LENGTH_WIDTH, &len) && slice_take_uint(in, 1, &sensitive) &&
           slice_take(in, len, &out->value);
}

void block_read(const struct block *block, struct message *out)
{
    out->method = out->target = out->authority = out->reason = slice_str("");
    out->header_count = 0;
    uint64_t status = 0;
    struct http_header field;
    for (struct slice in = buf_slice(&block->bytes); take_field(&in, &field);) {
        if (slice_equals(field.name, ":method"))
            out->method = field.value;
        else if (slice_equals(field.name, ":path"))
            out->target = field.value;
        else if (slice_equals(field.name, ":authority"))
            out->authority = field.value;
        else if (slice_equals(field.name, ":status"))
            slice_to_u64(field.value, &status);
        else if (field.name.len && field.name.ptr[0] != ':')
            out->headers[out->header_count++] = field;
    }
    out->status = (int)status;
}

static bool is_sensitive(struct http_header field, const struct block *origin)
{
    static const char *const credentials[] = {"*authorization", "cookie", "set-cookie", NULL};
    if (!origin)
        return false;
    uintptr_t offset = (uintptr_t)field.value.ptr - (uintptr_t)origin->bytes.data;
    return offset == 0 || offset > origin->bytes.len || origin->bytes.data[offset - 1] ||
           field_is_among(field.name, credentials);
}

static void add(struct field_list *list, struct http_header field, const struct block *origin)
{
    list->fields[list->count++] = (nghttp2_nv){
        .name = (uint8_t *)field.name.ptr,
        .namelen = field.name.len,
        .value = (uint8_t *)field.value.ptr,
        .valuelen = field.value.len,
        .flags = is_sensitive(field, origin) ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE,
    };
}

static void add_pseudo(struct field_list *list, const char *name, struct slice value,
                       const struct block *origin)
{
    if (value.len)
        add(list, (struct http_header){slice_str(name), value}, origin);
}

static void add_headers(struct field_list *list, const struct message *message,
                        const struct block *origin)
{
    for (size_t i = 0; i < message->header_count; i++)
        if (!hop_is_own(message->headers[i].name))
            add(list, message->headers[i], origin);
}

void list_request(struct field_list *list, const struct message *request, const char *scheme,
                  const struct block *origin)
{
    list->count = 0;
    add_pseudo(list, ":method", request->method, NULL);
    add_pseudo(list, ":scheme", slice_str(scheme), NULL);
    add_pseudo(list, ":authority", request->authority, NULL);
    add_pseudo(list, ":path", request->target, origin);
    add_headers(list, request, origin);
}

void list_response(struct field_list *list, const struct message *response,
                   const struct block *origin)
{
    list->count = 0;
    snprintf(list->status, sizeof list->status, "%d", response->status);
    add_pseudo(list, ":status", slice_str(list->status), NULL);
    add_headers(list, response, origin);
}

void list_trailers(struct field_list *list, const struct message *trailers,
                   const struct block *origin)
{
    list->count = 0;
    add_headers(list, trailers, origin);
}
