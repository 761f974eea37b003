/* An exchange's life, and its request. */
#include "gate/inspect/state.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/inspect/identity.h"
#include "gate/inspect/vet.h"

#include <stdio.h>
#include <stdlib.h>

static struct exchange *exchange_new(struct conn *conn)
{
    struct exchange *x = mem_zalloc(sizeof *x);
    x->conn = conn;
    x->used = json_array();
    return x;
}

static void deny(struct exchange *x, int status, const struct denial *denial)
{
    conn_deny(x->conn, denial);
    answer_denial(&x->answer, status, denial);
}

static bool refuse(struct exchange *x, int status, enum denial_reason reason, const char *detail)
{
    struct denial denial = conn_denial(x->conn, reason, "%s", detail);
    snprintf(denial.method, sizeof denial.method, "%s", x->method);
    snprintf(denial.path, sizeof denial.path, "%s", x->path);
    deny(x, status, &denial);
    return false;
}

/* Returns the rule, or NULL once the request has been denied. */
static const char *find_rule(struct exchange *x, const struct message *request)
{
    const struct conn *conn = x->conn;
    struct denial denial;
    const char *rule = conn_judge_request(conn, request->method, request->target, &denial);
    /* A WebSocket starts as a GET and then uploads, which a download-only rule must not allow. */
    if (rule && x->wants_websocket &&
        !conn_judge_request(conn, slice_str("POST"), request->target, &denial)) {
        snprintf(denial.detail, sizeof denial.detail, "a WebSocket needs POST as well as GET");
        rule = NULL;
    }
    if (!rule)
        deny(x, 403, &denial);
    return rule;
}

static bool attach_secrets(struct exchange *x, struct message *request)
{
    struct bound bound;
    bound_find(x->conn, &bound);
    if (!bound.count)
        return true;
    struct complaint why;
    if (!credentials_are_ours(&bound, request, &why))
        return refuse(x, 403, DENIAL_CREDENTIAL, why.text);
    const struct injection how = {
        .secure = x->conn->secure,
        .does_what_it_says = !x->wants_websocket && vet_plainness(request, &(struct objection){0}),
        .now_ms = clock_wall_ms(),
        .shelf = &x->shelf,
        .scrubber = &x->scrubber,
        .used = x->used,
    };
    if (!credentials_inject(&bound, &how, request, &why))
        return refuse(x, 403, DENIAL_SECRET, why.text);
    credentials_watch(&bound, &x->scrubber);
    return true;
}

static bool attach_identity(struct exchange *x, struct message *request)
{
    const struct conn *conn = x->conn;
    message_remove(request, IDENTITY_HEADER);
    bool peer_is_known = conn->secure || conn->route.pinned || conn->route.kind == ROUTE_BOX;
    if (!conn->route.wants_identity || !peer_is_known)
        return true;
    const char *token = identity_token(conn->box, &conn->host, clock_wall_ms() / 1000);
    if (!token)
        return refuse(x, 403, DENIAL_SECRET, "the gate could not sign an identity token");
    message_set(request, slice_str(IDENTITY_HEADER), shelf_keep(&x->shelf, slice_str(token)));
    scrub_add(&x->scrubber, slice_str(token));
    return true;
}

/* HTTP/1.0 needs no Host, but a server would then pick a site by itself. Only HTTP/2 passes an
 * authority on. */
static void name_destination(struct exchange *x, struct message *request)
{
    if ((request->authority.len && x->conn->protocol == &PROTOCOL_HTTP2) ||
        message_has(request, "host"))
        return;
    uint16_t port = x->conn->port == (x->conn->secure ? 443 : 80) ? 0 : x->conn->port;
    message_set(request, slice_str("Host"),
                shelf_keep(&x->shelf, slice_str(host_format(&x->conn->host, port).text)));
}

static void decide(struct exchange *x, struct message *request)
{
    const struct conn *conn = x->conn;
    struct objection no;
    if (!vet_destination(conn, request, &no)) {
        refuse(x, no.reason == DENIAL_AMBIGUOUS ? 400 : 403, no.reason, no.why.text);
        return;
    }
    if (conn->route.kind == ROUTE_SERVICE) {
        answer_service(&x->answer, conn, request);
        return;
    }
    const char *rule = find_rule(x, request);
    if (!rule)
        return;
    if (!vet_conduct(&conn->route, request, &no)) {
        refuse(x, 403, no.reason, no.why.text);
        return;
    }
    if (!exchange_open_bill(x, request)) {
        x->rule = mem_strdup(rule); /* so that it is on record */
        return;
    }
    if (!attach_secrets(x, request) || !attach_identity(x, request))
        return;
    name_destination(x, request);
    x->rule = mem_strdup(rule);
    x->own_needles = x->scrubber.count;
    x->updates_seen = conn->box->updates;
}

struct exchange *exchange_begin(struct conn *conn, struct message *request)
{
    struct exchange *x = exchange_new(conn);
    struct slice path = target_path(request->target);
    slice_to_str(slice_of(request->method.ptr, min_u64(request->method.len, sizeof x->method - 1)),
                 x->method, sizeof x->method);
    slice_to_str(slice_of(path.ptr, min_u64(path.len, sizeof x->path - 1)), x->path,
                 sizeof x->path);
    x->wants_websocket = message_has(request, "upgrade");
    decide(x, request);
    return x;
}

void exchange_request_trailers(struct exchange *x, struct message *trailers)
{
    struct bound bound;
    bound_find(x->conn, &bound);
    message_remove(trailers, IDENTITY_HEADER);
    size_t kept = 0;
    for (size_t i = 0; i < trailers->header_count; i++) {
        const struct http_header *field = &trailers->headers[i];
        if (vet_admits_header(&x->conn->route, field->name) &&
            credentials_admit_header(&bound, field))
            trailers->headers[kept++] = *field;
    }
    trailers->header_count = kept;
}

struct exchange *exchange_refuse(struct conn *conn, const struct err *why)
{
    struct exchange *x = exchange_new(conn);
    refuse(x, 400, DENIAL_AMBIGUOUS, why->cause);
    return x;
}

void exchange_fail(struct exchange *x, const struct dial_failure *failure)
{
    if (failure->denied) {
        if (!failure->reported)
            conn_deny(x->conn, &failure->denial);
        answer_denial(&x->answer, failure->denial.reason == DENIAL_CERTIFICATE ? 502 : 403,
                      &failure->denial);
        mem_drop(&x->rule);
        return;
    }
    /* The cause may quote a response that could not be parsed. */
    uint8_t *cause = shelf_copy(&x->shelf, slice_str(failure->cause));
    scrub_whole(&x->scrubber, slice_str(failure->cause), cause);
    answer_failure(&x->answer, (const char *)cause,
                   "Check that the server is running, and try again.");
}

bool exchange_own_answer(const struct exchange *x, struct message *head, struct slice *body)
{
    if (!x->answer.status)
        return false;
    answer_head(&x->answer, head);
    if (x->is_final)
        message_set(head, slice_str("X-Should-Retry"), slice_str("false"));
    *body = buf_slice(&x->answer.body);
    return true;
}

static void report(const struct exchange *x)
{
    int status = x->answer.status ? x->answer.status : x->status;
    json_t *data = json_pack(
        "{s:s,s:i,s:o,s:o,s:o,s:s,s:O}", "host", x->conn->host.text, "port", (int)x->conn->port,
        "method", json_lossy(slice_str(x->method)), "path", json_lossy(slice_str(x->path)),
        "status", status ? json_integer(status) : json_null(), "rule", x->rule, "secrets", x->used);
    if (x->scrubber.has_masked)
        json_object_set_new(data, "scrubbed", json_true());
    box_report(x->conn->box, "network.request", data);
}

void exchange_free(struct exchange *x)
{
    if (!x)
        return;
    bill_close(x->bill);
    if (x->rule)
        report(x);
    if (x->costly.le_prev)
        LIST_REMOVE(x, costly);
    filter_free(x->filter);
    scrub_free(&x->scrubber);
    shelf_free(&x->shelf);
    buf_free(&x->answer.body);
    json_decref(x->used);
    free(x->rule);
    free(x);
}
