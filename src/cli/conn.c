#include "cli/conn.h"

#include "base/fd.h"
#include "cli/access/remote.h"
#include "cli/daemon.h"
#include "cli/variable.h"
#include "wire/traceparent.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_JSON_RESPONSE MIB(256)

void conn_close(struct conn *c)
{
    fd_drop(&c->fd);
    buf_free(&c->in);
    c->lent = 0;
    c->reusable = false;
}

static bool is_idle(const struct conn *c)
{
    return c->fd >= 0 && c->reusable && c->body.done &&
           poll(&(struct pollfd){.fd = c->fd, .events = POLLIN}, 1, 0) == 0;
}

int conn_open(struct conn *c, struct err *e)
{
    if (is_idle(c))
        return 0;
    conn_close(c);
    c->fd = remote_is_chosen() ? remote_connect(e) : daemon_connect(!c->never_starts_daemon, e);
    c->undelivered = c->reusable = c->body.done = true;
    return c->fd < 0 ? -1 : 0;
}

/* Gives up as soon as there is an answer: the daemon may refuse a body without reading it. */
static bool send_all(struct conn *c, struct slice bytes)
{
    while (bytes.len && !c->undelivered) {
        struct pollfd state = {.fd = c->fd, .events = POLLIN | POLLOUT};
        struct slice done;
        ssize_t sent = -1;
        if (TEMP_FAILURE_RETRY(poll(&state, 1, -1)) > 0 && state.revents == POLLOUT) {
            sent = send(c->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL | MSG_DONTWAIT);
            if (sent < 0 && errno == EAGAIN)
                continue;
        }
        c->undelivered = sent < 0 || !slice_take(&bytes, (size_t)sent, &done);
    }
    return !c->undelivered;
}

static void put_head(struct buf *out, const struct request *r)
{
    /* A remote daemon is not ours to restart, and its API keeps working across versions. */
    buf_printf(out, "%s %.*s HTTP/1.1\r\n%s", r->method, (int)r->url->len,
               (const char *)r->url->data,
               remote_is_chosen() ? remote_headers()
                                  : "Host: localhost\r\nHutch-Version: " HUTCH_VERSION "\r\n");
    struct traceparent trace = traceparent_read(slice_str(variable_or("TRACEPARENT", "")));
    if (*trace.text)
        buf_printf(out, "traceparent: %s\r\n", trace.text);
    if (r->header)
        buf_printf(out, "%s\r\n", r->header);
    if (r->content_type)
        buf_printf(out, "Content-Type: %s\r\n", r->content_type);
    if (r->chunked)
        buf_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (strcmp(r->method, "GET") != 0)
        buf_printf(out, "Content-Length: %zu\r\n", r->body.len);
    buf_printf(out, "\r\n");
}

int conn_send(struct conn *c, const struct request *request, struct err *e)
{
    AUTO_BUF struct buf message = {.max = HTTP_MAX_HEAD};
    put_head(&message, request);
    if (message.overflowed || request->url->overflowed) {
        err_set(e, &ERR_TOO_LARGE, "the arguments are too long for one request");
        return err_remedy(e, "Use shorter ids, paths and selectors.");
    }
    if (conn_open(c, e) < 0)
        return -1;
    c->undelivered = c->reusable = false;
    /* A small body shares the head's write, and so the daemon's one wake-up. */
    bool whole = buf_append(&message, request->body.ptr, request->body.len);
    if (send_all(c, buf_slice(&message)) && !whole)
        send_all(c, request->body);
    return 0;
}

bool conn_send_chunk(struct conn *c, struct slice content)
{
    enum { FRAMING = 32 };
    AUTO_BUF struct buf chunk = {.max = content.len + FRAMING};
    if (content.len)
        http_put_chunk(&chunk, content);
    else
        http_put_last_chunk(&chunk);
    return send_all(c, buf_slice(&chunk));
}

static int lose(struct conn *c, struct err *e)
{
    conn_close(c);
    return err_set(e, &ERR_DAEMON_LOST, "the daemon hung up before it had answered in full");
}

static void release_lent(struct conn *c)
{
    buf_consume(&c->in, c->lent);
    c->lent = 0;
}

static int read_head(struct conn *c, struct http_head *head, struct err *e)
{
    release_lent(c);
    for (;;) {
        struct slice rest = buf_slice(&c->in);
        int taken = rest.len ? http_take_response(&rest, head, e) : 0;
        if (taken != 0) {
            c->lent = c->in.len - rest.len;
            return taken;
        }
        ssize_t got = fd_read_into(c->fd, &c->in, KIB(16));
        /* A Unix socket is reset, rather than ended, when its peer leaves bytes unread. */
        if (got < 0 && errno == ECONNRESET && !remote_is_chosen())
            c->undelivered = true;
        if (got <= 0)
            return lose(c, e);
    }
}

int conn_await(struct conn *c, struct err *e)
{
    struct http_head head = {0};
    if (read_head(c, &head, e) < 0)
        return -1;
    c->body = head.body;
    c->reusable = head.keep_alive && !c->undelivered;
    if (head.status / 100 == 2 || head.status == 101)
        return 0;
    AUTO_JSON json_t *body = conn_read_json(c, e);
    return body ? json_to_err(body, e) : -1;
}

int conn_request(struct conn *c, const struct request *request, struct err *e)
{
    return conn_send(c, request, e) < 0 ? -1 : conn_await(c, e);
}

int conn_read(struct conn *c, struct slice *content, struct err *e)
{
    for (;;) {
        release_lent(c);
        struct slice rest = buf_slice(&c->in);
        int taken = http_body_take(&c->body, &rest, content, e);
        c->lent = c->in.len - rest.len;
        if (taken != 0 || c->body.done)
            return taken;
        release_lent(c);
        if (fd_read_into(c->fd, &c->in, KIB(256)) <= 0)
            return lose(c, e);
    }
}

json_t *conn_read_json(struct conn *c, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MAX_JSON_RESPONSE};
    struct slice content;
    int more;
    while ((more = conn_read(c, &content, e)) > 0) {
        if (!buf_append(&text, content.ptr, content.len)) {
            err_set(e, &ERR_INTERNAL, "the daemon's answer is too long");
            return NULL;
        }
    }
    if (more < 0)
        return NULL;
    return text.len ? json_parse(buf_slice(&text), e) : json_object();
}

int conn_take_over(struct conn *c, struct buf *early)
{
    release_lent(c);
    buf_append(early, c->in.data, c->in.len);
    return fd_take(&c->fd);
}
