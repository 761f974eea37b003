#include "gate/http/hop.h"

#include <string.h>
#include <strings.h>

static size_t find(const struct message *message, size_t first, const char *name)
{
    while (first < message->header_count &&
           !slice_equals_nocase(message->headers[first].name, name))
        first++;
    return first;
}

static void remove_from(struct message *message, size_t first, struct slice name)
{
    size_t kept = first;
    for (size_t i = first; i < message->header_count; i++) {
        struct slice other = message->headers[i].name;
        if (other.len != name.len ||
            strncasecmp((const char *)other.ptr, (const char *)name.ptr, name.len))
            message->headers[kept++] = message->headers[i];
    }
    message->header_count = kept;
}

bool hop_says(const struct message *message, const char *option)
{
    for (size_t i = 0; (i = find(message, i, "connection")) < message->header_count; i++)
        for (struct slice rest = message->headers[i].value, item; http_next_item(&rest, &item);)
            if (slice_equals_nocase(item, option))
                return true;
    return false;
}

bool hop_length(const struct message *message, uint64_t *length)
{
    size_t at = find(message, 0, "content-length");
    return at < message->header_count && slice_to_u64(message->headers[at].value, length);
}

void hop_copy_headers(struct message *out, const struct http_head *head)
{
    out->header_count = head->header_count;
    memcpy(out->headers, head->headers, head->header_count * sizeof head->headers[0]);
    message_remove(out, "transfer-encoding");
}

static bool offers_websocket(const struct message *request, const struct http_head *head)
{
    size_t at = find(request, 0, "upgrade");
    return at < request->header_count &&
           find(request, at + 1, "upgrade") == request->header_count &&
           slice_equals_nocase(request->headers[at].value, "websocket") &&
           hop_says(request, "upgrade") && slice_equals(head->method, "GET") &&
           head->minor_version == 1 && head->body.done;
}

static void settle_options(struct message *request, struct slice options, bool websocket,
                           struct buf *kept)
{
    static const char *const honoured[] = {"close", "keep-alive", "te", NULL};
    static const char *const needed[] = {"host", "content-length", "connection", "expect", NULL};
    for (struct slice option; http_next_item(&options, &option);) {
        if (field_is_among(option, honoured) || (websocket && field_is(option, "upgrade")))
            buf_printf(kept, "%s%.*s", kept->len ? ", " : "", (int)option.len, option.ptr);
        else if (!field_is_among(option, needed))
            remove_from(request, 0, option);
    }
}

void hop_settle_request(struct message *request, const struct http_head *head, struct buf *storage)
{
    bool websocket = offers_websocket(request, head);
    if (!websocket)
        message_remove(request, "upgrade");
    message_remove(request, "http2-settings");
    message_remove(request, "proxy-connection");
    for (size_t i = 0; i < head->header_count; i++)
        if (slice_equals_nocase(head->headers[i].name, "connection"))
            settle_options(request, head->headers[i].value, websocket, storage);
    size_t at = find(request, 0, "connection");
    if (at < request->header_count) {
        request->headers[at].value = buf_slice(storage);
        remove_from(request, storage->len ? at + 1 : at, slice_str("connection"));
    }
}

bool hop_is_own(struct slice name)
{
    static const char *const names[] = {"connection",        "keep-alive", "proxy-connection",
                                        "transfer-encoding", "upgrade",    NULL};
    return field_is_among(name, names);
}

void hop_clean_trailers(struct message *trailers)
{
    static const char *const head_only[] = {
        "host", "content-length", "content-encoding", "expect", "te", "trailer", NULL};
    size_t kept = 0;
    for (size_t i = 0; i < trailers->header_count; i++) {
        struct slice name = trailers->headers[i].name;
        if (!hop_is_own(name) && !field_is_among(name, head_only))
            trailers->headers[kept++] = trailers->headers[i];
    }
    trailers->header_count = kept;
}
