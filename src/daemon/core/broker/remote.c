/* A server that speaks Streamable HTTP. Each message is one plain request to the gate, which makes
 * the connection as one of the server's box: with its rule, its TLS and its secrets. */
#include "daemon/core/broker/server.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/broker/mirror.h"
#include "policy/tools/servers.h"
#include "wire/http.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { READ_SIZE = 256 * 1024, MAX_POSTS = 300, MAX_SESSION = 1024, HEADER_MISMATCH = -32020 };

static const int64_t NOTICE_PATIENCE = SECONDS(10);

struct post {
    LIST_ENTRY(post) link;
    int64_t query;    /* its id, or 0 */
    int64_t deadline; /* without one, on the steady clock */
    int fd;
    struct ticket ticket;
    struct watch readable, writable;
    struct buf out, in, text, event;
    int status; /* 0 until the head has come */
    bool is_events, is_from_gate;
    struct http_body body;
};

struct line {
    struct server_url url;
    char *session;
    bool has_lost_session;
    LIST_HEAD(, post) posts;
    size_t post_count;
};

static int open_line(struct server *s, struct err *e)
{
    struct line *line = s->line = mem_zalloc(sizeof *line);
    return server_url_parse(json_text_at(s->spec, "url", ""), &line->url, e);
}

static void put_header(struct buf *out, const char *name, const char *value)
{
    if (value && *value)
        http_put_header(out, (struct http_header){slice_str(name), slice_str(value)});
}

/* The newer generation repeats parts of a message in headers, for those who route it. */
static int put_mirrored(const struct server *s, const json_t *message, struct buf *out,
                        struct err *e)
{
    const json_t *params = json_object_get(message, "params");
    const char *name = json_text_at(params, "name", "");
    put_header(out, "Mcp-Method", json_text_at(message, "method", NULL));
    put_header(out, "Mcp-Name", name);
    return mirror_put(out, json_object_get(json_object_get(s->tools, name), "inputSchema"),
                      json_object_get(params, "arguments"), e);
}

static int compose(const struct server *s, const json_t *message, struct buf *out, struct err *e)
{
    const struct line *line = s->line;
    const struct server_url *url = &line->url;
    AUTO_BUF struct buf body = {.max = out->max};
    json_write(&body, message);
    buf_printf(out,
               "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %zu\r\nConnection: close\r\n"
               "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n",
               url->target,
               host_format(&url->host, url->port == (url->secure ? 443 : 80) ? 0 : url->port).text,
               body.len);
    put_header(out, "MCP-Protocol-Version", s->version);
    put_header(out, "Mcp-Session-Id", line->session);
    if (server_is_new(s) && put_mirrored(s, message, out, e) < 0)
        return -1;
    AUTO_JSON json_t *headers = server_setting(s, "headers");
    const char *name;
    const json_t *value;
    json_object_foreach (headers, name, value)
        put_header(out, name, json_string_value(value));
    buf_append(out, "\r\n", 2);
    buf_append(out, body.data, body.len);
    return 0;
}

static void send_post(struct server *s, const json_t *message)
{
    struct line *line = s->line;
    bool is_query = json_object_get(message, "method") && json_object_get(message, "id");
    if (!is_query && line->post_count >= MAX_POSTS)
        return;
    struct post *p = mem_zalloc(sizeof *p);
    *p = (struct post){.query = is_query ? json_integer_at(message, "id") : 0,
                       .deadline = clock_steady_ms() + NOTICE_PATIENCE,
                       .fd = -1,
                       .out.max = 8 * (size_t)SERVER_MAX_MESSAGE,
                       .in.max = READ_SIZE + HTTP_MAX_RESPONSE_HEAD,
                       .text.max = SERVER_MAX_MESSAGE,
                       .event.max = SERVER_MAX_MESSAGE};
    struct err e;
    /* Only a call can fail here, and the post of one that has failed is never sent. */
    if (compose(s, message, &p->out, &e) < 0)
        query_fail(server_find_query(s, p->query), &e);
    LIST_INSERT_HEAD(&line->posts, p, link);
    line->post_count++;
    task_wake(&s->task);
}

static void post_free(struct line *line, struct post *p)
{
    LIST_REMOVE(p, link);
    line->post_count--;
    ticket_drop(&p->ticket);
    watch_drop(&p->readable);
    watch_drop(&p->writable);
    fd_drop(&p->fd);
    buf_free(&p->out);
    buf_free(&p->in);
    buf_free(&p->text);
    buf_free(&p->event);
    free(p);
}

static int dial(struct server *s, struct post *p, struct err *e)
{
    const struct server_url *url = &((struct line *)s->line)->url;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "connect to the gate");
    AUTO_FD int theirs = pair[1];
    p->fd = pair[0];
    watch_init(&p->readable, p->fd, EV_READ, &s->task);
    watch_init(&p->writable, p->fd, EV_WRITE, &s->task);
    watch_enable(&p->readable, true);
    gate_send(json_pack("{s:s,s:s,s:s,s:s,s:i,s:b}", "op", "broker.dial", "box", s->box->id,
                        "principal", s->box->principal, "host", host_format(&url->host, 0).text,
                        "port", url->port, "secure", url->secure),
              theirs, &p->ticket, &s->task);
    return 0;
}

static int take_head(struct server *s, struct post *p, struct slice *in, struct err *e)
{
    struct line *line = s->line;
    struct http_head head;
    struct slice value;
    int status = http_take_response(in, &head, e);
    if (status <= 0 || head.status < 200)
        return status;
    p->status = head.status;
    p->body = head.body;
    p->is_from_gate = http_find_header(&head, "Hutch-Gate", &value);
    p->is_events =
        http_find_header(&head, "Content-Type", &value) && slice_skip(&value, "text/event-stream");
    if (s->state == SERVER_GREETING && !line->session &&
        http_find_header(&head, "Mcp-Session-Id", &value) && value.len <= MAX_SESSION)
        line->session = slice_dup(value);
    return 1;
}

static int take_event_line(struct server *s, struct post *p, struct err *e)
{
    struct slice text = buf_slice(&p->text);
    text.len -= text.len && text.ptr[text.len - 1] == '\r';
    int status = 0;
    if (slice_skip(&text, "data:")) {
        buf_append(&p->event, text.ptr, text.len);
        buf_append(&p->event, "\n", 1);
    } else if (text.len || !p->event.len) {
        status = server_count_noise(s, text.len, e);
    } else {
        status = server_hear(s, buf_slice(&p->event), e);
        buf_consume(&p->event, p->event.len);
    }
    buf_consume(&p->text, p->text.len);
    return status;
}

static int take_content(struct server *s, struct post *p, struct slice content, struct err *e)
{
    for (bool is_whole = true; is_whole;) {
        struct slice part = content;
        is_whole = p->is_events && slice_split(&content, '\n', &part);
        if (!buf_append(&p->text, part.ptr, part.len) || p->event.overflowed)
            return err_set(e, &ERR_SERVER, "it sent a message of more than 4 MiB");
        if (is_whole && take_event_line(s, p, e) < 0)
            return -1;
    }
    return 0;
}

/* The response is over. What follows is the failure of its query, unless that has its answer. */
static int finish(struct server *s, struct post *p, struct err *e)
{
    struct line *line = s->line;
    if (server_check_values(buf_slice(&p->text), e) < 0)
        return -1;
    AUTO_JSON json_t *body = p->is_events ? NULL : json_parse(buf_slice(&p->text), e);
    struct query *q = server_find_query(s, p->query);
    if (p->is_from_gate)
        return json_to_err(body, e);
    if (json_integer_at(json_object_get(body, "error"), "code") == HEADER_MISMATCH)
        s->listed_at = 0; /* its schemas may mark other arguments by now */
    if (q && line->session && p->status == 404) {
        q->was_not_run = line->has_lost_session = true;
    } else if (q && p->status == 400 && s->state == SERVER_GREETING &&
               json_object_get(body, "error")) {
        /* One of the newer generation refuses the handshake before it has read the id. */
        json_object_set_new(body, "id", json_integer(p->query));
        buf_consume(&p->text, p->text.len);
        json_write(&p->text, body);
    }
    if (body && !line->has_lost_session && server_hear(s, buf_slice(&p->text), e) < 0)
        return -1;
    return err_set(e, &ERR_SERVER, "it gave no answer, with HTTP status %d", p->status);
}

static int take_input(struct server *s, struct post *p, struct err *e)
{
    struct slice in = buf_slice(&p->in), content;
    int status = 1;
    while (!p->status && status > 0)
        status = take_head(s, p, &in, e);
    while (status > 0 && (status = http_body_take(&p->body, &in, &content, e)) > 0)
        status = take_content(s, p, content, e) < 0 ? -1 : 1;
    buf_consume(&p->in, p->in.len - in.len);
    return status;
}

/* Fails once the post is over, for whatever reason. */
static int step_post(struct server *s, struct post *p, struct err *e)
{
    if (p->query ? !server_find_query(s, p->query) : clock_steady_ms() >= p->deadline)
        return err_set(e, &ERR_SERVER, "nobody waits for it");
    if (p->fd < 0 && dial(s, p, e) < 0)
        return -1;
    if (p->ticket.state == TICKET_FAILED) {
        *e = p->ticket.failure;
        return -1;
    }
    if (p->ticket.state != TICKET_DONE)
        return p->ticket.state == TICKET_WAITING ? 0
                                                 : err_set(e, &ERR_GATE, "the gate was replaced");
    if (fd_flush(p->fd, &p->out) < 0)
        buf_free(&p->out); /* it may have answered all the same */
    watch_enable(&p->writable, p->out.len > 0);
    if (!p->readable.ready)
        return 0;
    p->readable.ready = false;
    ssize_t n = fd_read_into(p->fd, &p->in, READ_SIZE);
    bool has_ended = n == 0 || (n < 0 && errno != EAGAIN);
    if (take_input(s, p, e) < 0)
        return -1;
    if (p->status && (p->body.done || has_ended))
        return finish(s, p, e);
    return has_ended ? err_set(e, &ERR_SERVER, "the connection was lost") : 0;
}

static int step_line(struct server *s, struct err *e)
{
    struct line *line = s->line;
    for (struct post *p = LIST_FIRST(&line->posts), *next; p; p = next) {
        next = LIST_NEXT(p, link);
        struct err why;
        int status = step_post(s, p, &why);
        struct query *q = server_find_query(s, p->query);
        if (status < 0 && q) {
            err_set(e, &ERR_SERVER, "server `%s`: %.400s", s->name, why.cause);
            query_fail(q, q == &s->own ? &why : e);
        }
        if (status < 0 || (p->query && !q))
            post_free(line, p);
    }
    return line->has_lost_session ? err_set(e, &ERR_SERVER, "it has ended the session") : 0;
}

static bool is_in_order(const struct server *s)
{
    return ((const struct line *)s->line)->post_count == 0;
}

static void close_line(struct server *s)
{
    struct line *line = s->line;
    for (struct post *p = LIST_FIRST(&line->posts), *next; p; p = next) {
        next = LIST_NEXT(p, link);
        post_free(line, p);
    }
    free(line->session);
    free(line);
}

const struct carrier CARRIER_REMOTE = {open_line, send_post, step_line, is_in_order, close_line};
