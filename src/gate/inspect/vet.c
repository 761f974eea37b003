#include "gate/inspect/vet.h"

#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const OVERRIDES[] = {
    "x-http-method",      "*method-override",      "x-original-method",
    "x-forwarded-method", "x-original-url",        "x-original-uri",
    "x-rewrite-url",      "x-override-url",        "x-forwarded-uri",
    "x-forwarded-path",   "x-forwarded-prefix",    "x-forwarded-host",
    "*host-override",     "x-envoy-original-path", NULL,
};
static const char *const OVERRIDE_PARAMETERS[] = {
    "_method",
    "*method-override",
    "$httpmethod",
    NULL,
};

__attribute__((format(printf, 3, 4))) static bool
object(struct objection *out, enum denial_reason reason, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    vsnprintf(out->why.text, sizeof out->why.text, fmt, args);
    va_end(args);
    out->reason = reason;
    return false;
}

static int shown_len(struct slice text)
{
    return (int)min_u64(text.len, 128);
}

static bool names_destination(const struct conn *conn, struct slice name, struct objection *out)
{
    struct host_name host;
    uint16_t port = 0;
    struct err e;
    if (host_parse_with_port(name, &host, &port, &e) == 0 && host_equals(&host, &conn->host)) {
        /* Clients leave out their scheme's port, and some speak plain HTTP to 443. */
        if (port ? port == conn->port : conn->port == 80 || conn->port == 443)
            return true;
    }
    return object(out, DENIAL_MISMATCH, "the request is for '%.*s'", shown_len(name), name.ptr);
}

bool vet_destination(const struct conn *conn, const struct message *request, struct objection *out)
{
    bool has_path = request->target.len && request->target.ptr[0] == '/';
    bool is_about_server =
        slice_equals(request->method, "OPTIONS") && slice_equals(request->target, "*");
    if (slice_equals_nocase(request->method, "CONNECT") || (!has_path && !is_about_server))
        return object(out, DENIAL_AMBIGUOUS, "its target is not a path");
    size_t hosts = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        if (!slice_equals_nocase(header->name, "host"))
            continue;
        if (hosts++)
            return object(out, DENIAL_AMBIGUOUS, "it has more than one Host header");
        if (!names_destination(conn, header->value, out))
            return false;
    }
    return !request->authority.len || names_destination(conn, request->authority, out);
}

bool vet_admits_header(const struct route_grant *route, struct slice name)
{
    return !route->restricts_requests || !field_is_among(name, OVERRIDES);
}

static bool overrides(struct objection *out, struct slice name)
{
    return object(out, DENIAL_AMBIGUOUS, "%.*s could change its method or its path",
                  shown_len(name), name.ptr);
}

bool vet_plainness(const struct message *request, struct objection *out)
{
    if (request->has_body && field_is_among(request->method, (const char *[]){"get", "head", NULL}))
        return object(out, DENIAL_AMBIGUOUS, "under a request rule, GET and HEAD take no body");
    for (size_t i = 0; i < request->header_count; i++)
        if (field_is_among(request->headers[i].name, OVERRIDES))
            return overrides(out, request->headers[i].name);
    struct slice query = target_query(request->target);
    for (struct slice name, value; query_next(&query, &name, &value);)
        if (parameter_is_among(name, OVERRIDE_PARAMETERS))
            return overrides(out, name);
    return true;
}

bool vet_conduct(const struct route_grant *route, const struct message *request,
                 struct objection *out)
{
    if ((route->has_secret || route->wants_identity) &&
        field_is_among(request->method, (const char *[]){"trace", "track", NULL}))
        return object(out, DENIAL_SECRET, "this method asks for the request to be sent back");
    return !route->restricts_requests || vet_plainness(request, out);
}
