/* The half of exchange.h that answers. */
#include "daemon/api/exchange.h"

#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/core.h"
#include "daemon/store/store.h"
#include "loop/flush.h"

#include <string.h>

enum { OUTPUT_BUSY = 256 * 1024 };

/* The head up to its framing. After a request whose body was left unread, no other can follow. */
static void start_head(struct exchange *x, int status, const char *media_type)
{
    struct buf *out = &x->peer->out;
    x->responding = true;
    x->keep_alive = x->keep_alive && x->body.done;
    buf_printf(out, "HTTP/1.1 %d %s\r\nHutch-Version: " HUTCH_VERSION "\r\n%s", status,
               http_status_text(status), x->keep_alive ? "" : "Connection: close\r\n");
    if (media_type)
        buf_printf(out, "Content-Type: %s\r\n", media_type);
    if (x->peer->port)
        buf_printf(out, "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n");
    /* A box chooses much of what is sent, and none of it may act as a page of this origin. */
    if (x->peer->port && !x->is_own_page)
        buf_printf(out, "Content-Security-Policy: sandbox; default-src 'none'\r\n");
    buf_append(out, x->headers.data, x->headers.len);
}

void exchange_add_header(struct exchange *x, const char *name, const char *value)
{
    http_put_header(&x->headers, (struct http_header){slice_str(name), slice_str(value)});
}

int exchange_reply_bytes(struct exchange *x, int status, const char *media_type, struct slice body)
{
    struct buf *out = &x->peer->out;
    start_head(x, status, media_type);
    if (status != 204)
        buf_printf(out, "Content-Length: %zu\r\n", body.len);
    buf_append(out, "\r\n", 2);
    buf_append(out, body.ptr, body.len);
    return HANDLER_DONE;
}

int exchange_await_disk(struct exchange *x, struct err *e)
{
    if (!x->flush)
        x->flush = store_flush(&x->peer->task, e);
    return x->flush ? flush_outcome(x->flush, e) : -1;
}

int exchange_reply(struct exchange *x, int status, json_t *value)
{
    struct err e;
    /* A change is acknowledged only once it is stored. */
    if (status < 300 && !x->route->any_version && strcmp(x->route->method, "GET") != 0 &&
        core_commit(&e) < 0) {
        json_decref(value);
        value = json_from_err(&e);
        status = e.kind->http_status;
    }
    if (x->peer->is_inner) {
        x->reply = value;
        return HANDLER_DONE;
    }
    AUTO_BUF struct buf text = {.max = x->peer->out.max};
    if (value) {
        json_write(&text, value);
        buf_append(&text, "\n", 1);
    }
    exchange_reply_bytes(x, status, value ? MEDIA_JSON : NULL, buf_slice(&text));
    json_decref(value);
    return HANDLER_DONE;
}

int exchange_reply_durably(struct exchange *x, int status, struct err *e)
{
    int outcome = exchange_await_disk(x, e);
    return outcome <= 0 ? outcome : exchange_reply(x, status, json_incref(x->items));
}

int exchange_reply_page(struct exchange *x, json_t *items, const char *next)
{
    return exchange_reply(x, 200, json_pack("{s:o,s:s?}", "items", items, "next", next));
}

void exchange_start_stream(struct exchange *x, const char *media_type)
{
    x->responding = x->responding || x->peer->is_inner;
    if (x->responding)
        return;
    x->keep_alive = x->keep_alive && x->can_chunk;
    start_head(x, 200, media_type);
    buf_printf(&x->peer->out, "%s\r\n", x->can_chunk ? "Transfer-Encoding: chunked\r\n" : "");
}

bool exchange_has_room(const struct exchange *x)
{
    return x->peer->out.len < OUTPUT_BUSY;
}

void exchange_write(struct exchange *x, struct slice bytes)
{
    if (x->can_chunk)
        http_put_chunk(&x->peer->out, bytes);
    else
        buf_append(&x->peer->out, bytes.ptr, bytes.len);
}

void exchange_write_line(struct exchange *x, json_t *value)
{
    AUTO_BUF struct buf line = {.max = x->peer->out.max};
    json_write(&line, value);
    buf_append(&line, "\n", 1);
    exchange_write(x, buf_slice(&line));
    json_decref(value);
}

int exchange_end_stream(struct exchange *x)
{
    if (x->can_chunk)
        http_put_last_chunk(&x->peer->out);
    return HANDLER_DONE;
}

int exchange_send_file(struct exchange *x, const char *media_type, struct err *e)
{
    exchange_start_stream(x, media_type);
    AUTO_BUF struct buf piece = {.max = KIB(128)};
    while (exchange_has_room(x)) {
        ssize_t n = fd_read_into(x->fd, &piece, piece.max);
        if (n <= 0)
            return n < 0 ? err_sys(e, "read a saved file") : exchange_end_stream(x);
        exchange_write(x, buf_slice(&piece));
        buf_consume(&piece, piece.len);
    }
    return HANDLER_WAIT;
}

void exchange_take_over(struct exchange *x)
{
    x->responding = true;
    x->keep_alive = x->can_chunk = false;
    x->body = (struct http_body){.framing = HTTP_BODY_UNTIL_CLOSE};
}
