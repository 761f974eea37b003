#include "daemon/api/call.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/api/native/native.h"
#include "daemon/api/router.h"
#include "wire/url.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INPUT_BUSY = 256 * 1024 };

struct call {
    struct peer peer;
    struct exchange exchange;
    struct task *owner;
    int outcome;
    bool is_streaming;
    json_t *reply;
    struct err failure;
};

static void put_path(struct buf *out, const struct call_request *r)
{
    for (struct slice rest = slice_str(r->path), letter; rest.len;) {
        if (slice_skip(&rest, "{id}"))
            url_encode(out, slice_str(r->id));
        else if (slice_skip(&rest, "{name}"))
            url_encode(out, slice_str(r->name));
        else if (slice_skip(&rest, "{process}"))
            buf_printf(out, "%" PRId64, r->process);
        else if (slice_take(&rest, 1, &letter))
            buf_append(out, letter.ptr, 1);
    }
}

static void put_parameter(struct buf *out, const char *name, const json_t *value)
{
    if (json_is_array(value) || json_is_null(value))
        return;
    buf_printf(out, "%s=", name);
    if (json_is_string(value))
        url_encode(out, json_slice(value));
    else if (json_is_integer(value))
        buf_printf(out, "%" PRId64, (int64_t)json_integer_value(value));
    else
        buf_printf(out, "%s", json_is_true(value) ? "true" : "false");
    buf_printf(out, "&");
}

/* A URL in the reply must name the daemon as the client did. */
static void put_site(struct buf *out, const struct exchange *outer)
{
    struct slice host = exchange_header(outer, "Host"),
                 scheme = exchange_header(outer, "X-Forwarded-Proto");
    http_put_header(
        out, (struct http_header){slice_str("Host"), host.len ? host : slice_str("localhost")});
    if (scheme.len)
        http_put_header(out, (struct http_header){slice_str("X-Forwarded-Proto"), scheme});
}

static int open_exchange(struct exchange *x, const struct exchange *outer,
                         const struct call_request *r, struct err *e)
{
    AUTO_BUF struct buf text = {.max = HTTP_MAX_HEAD};
    buf_printf(&text, "%s ", r->method);
    put_path(&text, r);
    buf_printf(&text, "?");
    const char *name;
    const json_t *value;
    json_object_foreach (r->query, name, value) {
        put_parameter(&text, name, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            put_parameter(&text, name, json_array_get(value, i));
    }
    buf_printf(&text, " HTTP/1.1\r\n");
    put_site(&text, outer);
    struct traceparent trace = traceparent_read(exchange_header(outer, "traceparent"));
    if (*trace.text)
        buf_printf(&text, "traceparent: %s\r\n", trace.text);
    if (r->repeat_key && !http_put_header(&text, (struct http_header){slice_str("Idempotency-Key"),
                                                                      slice_str(r->repeat_key)}))
        return err_set(e, &ERR_INVALID, "that cannot be an Idempotency-Key");
    buf_printf(&text, "\r\n");
    if (text.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "a name or a path is too long");
    struct http_head head;
    struct slice rest = buf_slice(&text);
    if (http_take_request(&rest, &head, e) < 0)
        return -1;
    exchange_keep_head(x, &head, buf_slice(&text));
    x->front = &NATIVE_FRONT;
    if (router_find_route(x, e) < 0 || router_read_request(x, e) < 0)
        return -1;
    x->body =
        (struct http_body){.framing = HTTP_BODY_UNTIL_CLOSE, .done = x->route->body != BODY_STREAM};
    return 0;
}

static void wake_owner(void *call)
{
    task_wake(((struct call *)call)->owner);
}

struct call *call_begin(struct exchange *x, struct call_request request)
{
    struct call *call = mem_zalloc(sizeof *call);
    call->owner = &x->peer->task;
    call->peer = (struct peer){
        .in.max = MIB(128), .out.max = MIB(128), .is_inner = true, .port = x->peer->port};
    task_init(&call->peer.task, wake_owner, call);
    exchange_init(&call->exchange, &call->peer);
    exchange_set_caller(&call->exchange, &x->caller);
    call->exchange.json = request.body;
    call->outcome = open_exchange(&call->exchange, x, &request, &call->failure);
    json_decref(request.query);
    return call;
}

static int handle(struct call *call)
{
    struct exchange *x = &call->exchange;
    bool had_room = call_has_room(call);
    if (x->alarm_at && clock_steady_ms() >= x->alarm_at)
        x->alarm_at = 0;
    int status = x->route->handle(x, &call->failure);
    if (status == HANDLER_WAIT && !x->body.done && exchange_input_is_over(x)) {
        x->body.done = true;
        status = x->route->handle(x, &call->failure);
    }
    if (!had_room && call_has_room(call))
        task_wake(call->owner);
    int64_t left = x->alarm_at - clock_steady_ms();
    if (x->alarm_at)
        task_wake_in(&call->peer.task, left > 0 ? left : 0);
    call->is_streaming = x->responding;
    if (status == HANDLER_DONE && json_object_get(x->reply, "error") &&
        json_object_size(x->reply) == 1)
        status = json_to_err(x->reply, &call->failure);
    if (status != HANDLER_WAIT) {
        call->reply = json_incref(x->reply);
        exchange_release(x);
    }
    return status;
}

int call_step(struct call *call, struct err *e)
{
    if (call->outcome == 0)
        call->outcome = handle(call);
    if (call->outcome < 0)
        *e = call->failure;
    return call->outcome;
}

json_t *call_reply(const struct call *call)
{
    return call->reply;
}

void call_drop(struct call **pointer)
{
    struct call *call = *pointer;
    *pointer = NULL;
    if (!call)
        return;
    exchange_release(&call->exchange);
    peer_release(&call->peer);
    json_decref(call->reply);
    free(call);
}

bool call_is_streaming(const struct call *call)
{
    return call->is_streaming;
}

struct slice call_output(const struct call *call)
{
    return buf_slice(&call->peer.out);
}

void call_consume(struct call *call, size_t len)
{
    bool had_room = exchange_has_room(&call->exchange);
    buf_consume(&call->peer.out, len);
    if (!had_room && exchange_has_room(&call->exchange))
        task_wake(call->owner);
}

json_t *call_take_line(struct call *call)
{
    struct slice rest = call_output(call), line;
    if (!slice_split(&rest, '\n', &line))
        return NULL;
    json_t *value = json_parse(line, &(struct err){0});
    call_consume(call, line.len + 1);
    return value;
}

bool call_has_room(const struct call *call)
{
    return call->peer.in.len < INPUT_BUSY;
}

void call_send(struct call *call, struct slice bytes)
{
    if (call->outcome != 0)
        return;
    buf_append(&call->peer.in, bytes.ptr, bytes.len);
    task_wake(call->owner);
}

void call_end_body(struct call *call)
{
    if (!call->peer.input_ended)
        task_wake(call->owner);
    call->peer.input_ended = true;
}
