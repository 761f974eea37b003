/* An exchange's response. What cannot be searched for secrets is not passed on. */
#include "gate/inspect/state.h"

#include "base/mem.h"

#include <string.h>

/* For all that is being decoded for one box. The gap lets what is under way grow. */
enum { COST_TO_ADMIT_MIB = 192, MOST_COST_MIB = 256 };

static LIST_HEAD(, exchange) costly_exchanges;

static void follow_rotation(struct exchange *x)
{
    if (x->updates_seen == x->conn->box->updates)
        return;
    x->updates_seen = x->conn->box->updates;
    struct bound bound;
    bound_find(x->conn, &bound);
    scrub_keep_first(&x->scrubber, x->own_needles);
    credentials_watch(&bound, &x->scrubber);
}

static void scrub_text(struct exchange *x, struct slice *text)
{
    if (!scrub_finds(&x->scrubber, *text))
        return;
    uint8_t *copy = shelf_copy(&x->shelf, *text);
    scrub_whole(&x->scrubber, *text, copy);
    text->ptr = copy;
}

static void scrub_fields(struct exchange *x, struct message *message)
{
    follow_rotation(x);
    message_remove(message, EXCHANGE_OWN_HEADER);
    for (size_t i = 0; i < message->header_count; i++) {
        struct http_header *header = &message->headers[i];
        if (slice_equals_nocase(header->name, "content-length"))
            continue;
        scrub_text(x, &header->name);
        scrub_text(x, &header->value);
    }
}

static void note_redirect(struct exchange *x, struct slice location)
{
    struct slice scheme, nothing;
    if (!slice_split(&location, '/', &scheme) || !slice_split(&location, '/', &nothing) ||
        nothing.len)
        return;
    bool secure = scheme.len ? slice_equals_nocase(scheme, "https:") : x->conn->secure;
    if (scheme.len && !secure && !slice_equals_nocase(scheme, "http:"))
        return;
    size_t start = 0, end = 0;
    for (; end < location.len && !strchr("/?#", location.ptr[end]); end++)
        if (location.ptr[end] == '@')
            start = end + 1;
    struct host_name host;
    uint16_t port;
    struct err e;
    if (host_parse_with_port(slice_of(location.ptr + start, end - start), &host, &port, &e) == 0)
        box_note_redirect(x->conn->box, &host, port ? port : secure ? 443 : 80);
}

static void note_cookies(struct exchange *x, const struct message *response)
{
    for (size_t i = 0; i < response->header_count; i++)
        if (slice_equals_nocase(response->headers[i].name, "set-cookie"))
            credentials_note_cookie(x->conn->box, &x->conn->host, response->headers[i].value);
}

static bool withhold(struct exchange *x, const char *cause, const char *remedy)
{
    answer_failure(&x->answer, cause, remedy);
    return false;
}

static bool withhold_encoded(struct exchange *x)
{
    return withhold(x, "hutch cannot decode this response, so it cannot keep secrets out of it",
                    "Ask for it uncompressed, as with Accept-Encoding: identity.");
}

/* The one coding that all headers of this name come to. */
static enum coding find_coding(const struct message *response, const char *name)
{
    enum coding found = CODING_IDENTITY;
    for (size_t i = 0; i < response->header_count; i++) {
        if (!slice_equals_nocase(response->headers[i].name, name))
            continue;
        for (struct slice list = response->headers[i].value, item; list.len;) {
            slice_split(&list, ',', &item);
            enum coding coding = coding_named(slice_trim(item));
            if (coding != CODING_IDENTITY)
                found = found == CODING_IDENTITY ? coding : CODING_UNKNOWN;
        }
    }
    return found;
}

static size_t cost_of(const struct box *box)
{
    size_t cost = 0;
    for (struct exchange *x = LIST_FIRST(&costly_exchanges); x; x = LIST_NEXT(x, costly))
        cost += x->conn->box == box ? x->cost : 0;
    return cost;
}

static bool admit_costly(struct exchange *x)
{
    if (cost_of(x->conn->box) > MIB(COST_TO_ADMIT_MIB))
        return withhold(x, "hutch is decoding too many large responses for this box already",
                        "Make fewer requests at once, or ask for gzip or no compression.");
    LIST_INSERT_HEAD(&costly_exchanges, x, costly);
    return true;
}

/* The memory goes at once, since the exchange may outlive its response. */
static bool can_afford(struct exchange *x)
{
    size_t before = x->cost;
    x->cost = x->costly.le_prev ? filter_size(x->filter) : 0;
    if (x->cost <= before || cost_of(x->conn->box) <= MIB(MOST_COST_MIB))
        return true;
    filter_free(x->filter);
    x->filter = NULL;
    x->cost = 0;
    x->is_too_costly = true;
    box_report(x->conn->box, "network.failed",
               json_pack("{s:s,s:i,s:s}", "host", x->conn->host.text, "port", (int)x->conn->port,
                         "message", "too many large compressed responses at once: one was reset"));
    return false;
}

static void drop_what_describes_encoded(struct message *response)
{
    static const char *const stale[] = {
        "content-encoding", "content-length", "content-md5",   "content-digest",
        "repr-digest",      "digest",         "accept-ranges",
    };
    for (size_t i = 0; i < ARRAY_LEN(stale); i++)
        message_remove(response, stale[i]);
}

static bool filter_frames(struct exchange *x, const struct message *response)
{
    bool deflated = false;
    bool readable = slice_equals_nocase(message_get(response, "upgrade"), "websocket");
    for (size_t i = 0; i < response->header_count; i++) {
        struct slice list = response->headers[i].value, extension;
        if (!slice_equals_nocase(response->headers[i].name, "sec-websocket-extensions") ||
            !list.len)
            continue;
        readable &= !memchr(list.ptr, ',', list.len);
        slice_split(&list, ';', &extension);
        readable &= slice_equals_nocase(slice_trim(extension), "permessage-deflate");
        deflated = true;
    }
    if (!readable)
        return withhold(x, "hutch cannot read this protocol, so it cannot keep secrets out of it",
                        "Use a WebSocket with no extension but permessage-deflate.");
    x->filter = filter_websocket(&x->scrubber, deflated);
    return true;
}

static bool filter_messages(struct exchange *x, struct message *response, bool is_connect)
{
    enum coding coding =
        find_coding(response, is_connect ? "connect-content-encoding" : "grpc-encoding");
    /* Brotli's decoder cannot begin a second stream, and no gRPC library sends it. */
    if (coding == CODING_UNKNOWN || coding == CODING_BROTLI)
        return withhold_encoded(x);
    if (coding != CODING_IDENTITY) {
        if (!admit_costly(x))
            return false;
        drop_what_describes_encoded(response);
    }
    x->filter = filter_grpc(&x->scrubber, coding);
    return true;
}

static bool filter_content(struct exchange *x, struct message *response, bool has_body)
{
    static const char *const grpc_types[] = {
        "application/grpc",
        "application/grpc+*",
        "application/grpc-web",
        "application/grpc-web+*",
        NULL,
    };
    enum coding coding = find_coding(response, "content-encoding");
    if (coding != CODING_IDENTITY && coding != CODING_UNKNOWN)
        drop_what_describes_encoded(response); /* without a body too: HEAD must agree with GET */
    if (!has_body)
        return true;
    /* A range of compressed bytes means nothing by itself. */
    if (coding == CODING_UNKNOWN || (coding != CODING_IDENTITY && response->status == 206))
        return withhold_encoded(x);
    if ((coding == CODING_BROTLI || coding == CODING_ZSTD) && !admit_costly(x))
        return false;
    struct slice parameters = message_get(response, "content-type"), type;
    slice_split(&parameters, ';', &type);
    bool is_connect = field_is_among(type, (const char *[]){"application/connect+*", NULL});
    if (coding == CODING_IDENTITY && (is_connect || field_is_among(type, grpc_types)))
        return filter_messages(x, response, is_connect);
    x->filter = filter_plain(&x->scrubber, coding);
    return true;
}

bool exchange_response(struct exchange *x, struct message *response, bool has_body)
{
    scrub_fields(x, response);
    scrub_text(x, &response->reason);
    if (x->shelf.size > MIB(1))
        return withhold(x, "the server sent too many interim responses", "Check the server.");
    if (response->status < 200 && response->status != 101)
        return true;
    x->status = response->status;
    if (x->status / 100 == 3)
        note_redirect(x, message_get(response, "location"));
    if (x->conn->route.has_secret)
        note_cookies(x, response);
    if (x->status == 101 && !x->wants_websocket)
        return withhold(x, "the server switched to a protocol that was not asked for",
                        "Check the server.");
    struct model_usage *usage = x->bill ? bill_note_status(x->bill, x->status) : NULL;
    if (x->status == 101)
        return !x->scrubber.count || filter_frames(x, response);
    if (!x->scrubber.count &&
        (!usage || find_coding(response, "content-encoding") == CODING_UNKNOWN))
        return true;
    bool passes = filter_content(x, response, has_body);
    if (x->filter)
        x->filter->usage = usage;
    return passes;
}

bool exchange_leaves_body(const struct exchange *x)
{
    return !x->filter;
}

int exchange_body(struct exchange *x, struct slice *in, struct buf *out, size_t enough)
{
    if (x->is_too_costly)
        return -1;
    if (!x->filter)
        x->filter = filter_plain(&x->scrubber, CODING_IDENTITY);
    follow_rotation(x);
    int result = filter_run(x->filter, in, out, enough);
    if (x->bill)
        bill_follow_usage(x->bill);
    return can_afford(x) ? result : -1;
}

bool exchange_body_end(struct exchange *x, struct buf *out)
{
    if (x->is_too_costly || (x->filter && !filter_end(x->filter, out)))
        return false;
    if (x->filter && x->filter->usage) {
        model_usage_end(x->filter->usage);
        bill_follow_usage(x->bill);
    }
    return true;
}

void exchange_trailers(struct exchange *x, struct message *trailers)
{
    scrub_fields(x, trailers);
}
