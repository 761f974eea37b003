#include "cli/mcp/tether.h"

#include "cli/api.h"
#include "cli/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* The thread ends with the process. */
static struct {
    struct tether wish;
    struct conn conn;
    struct buf url;
    struct err failure;
    atomic_bool has_failed;
} tether;

/* Waiting, rather than lying idle, also keeps a remote daemon from closing the connection. */
static int send_request(struct err *e)
{
    const struct request request = {.method = tether.wish.is_lease ? "POST" : "GET",
                                    .url = &tether.url};
    return conn_send(&tether.conn, &request, e);
}

static int read_to_end(struct err *e)
{
    struct slice content;
    int more;
    while ((more = conn_read(&tether.conn, &content, e)) > 0)
        continue;
    return more;
}

static int ask_again(struct err *e)
{
    if (tether.wish.holds_box &&
        api_box_do(&tether.conn, API_POST, tether.wish.box_id, "/hold", e) < 0)
        return -1;
    return send_request(e) < 0 || conn_await(&tether.conn, e) < 0 ? -1 : read_to_end(e);
}

static void *keep_up(void *unused)
{
    struct err *e = &tether.failure;
    int status = !tether.wish.is_lease && conn_await(&tether.conn, e) < 0 ? -1 : read_to_end(e);
    for (struct retry retry = {0}; status < 0 && retry_allows(&retry, e);)
        status = ask_again(e);
    tether.has_failed = status < 0 && e->kind != &ERR_NO_BOX && e->kind != &ERR_BOX_ENDED;
    if (tether.wish.is_lease)
        eventfd_write(tether.wish.done_fd, 1);
    return unused;
}

static json_t *read_token(struct err *e)
{
    AUTO_BUF struct buf line = {.max = KIB(4)};
    struct slice content;
    int more = conn_await(&tether.conn, e) < 0 ? -1 : 1;
    while (more > 0 && (more = conn_read(&tether.conn, &content, e)) > 0 &&
           buf_append(&line, content.ptr, content.len))
        if (line.len && line.data[line.len - 1] == '\n')
            break;
    return more < 0 ? NULL : json_parse(buf_slice(&line), e);
}

static json_t *open_request(struct err *e)
{
    for (struct retry retry = {0};;) {
        json_t *answer = send_request(e) < 0    ? NULL
                         : tether.wish.is_lease ? read_token(e)
                                                : json_object();
        if (answer || e->kind != &ERR_RATE || !retry_allows(&retry, e))
            return answer;
    }
}

json_t *tether_start(const struct tether *wish, struct conn *conn, struct err *e)
{
    tether.wish = *wish;
    tether.wish.box_id = mem_strdup(wish->box_id);
    tether.conn = *conn;
    *conn = CONN_INIT;
    tether.url = api_url(wish->is_lease ? "/mcp/" : "/v1/boxes/");
    buf_printf(&tether.url, "%s/%s", wish->box_id, wish->is_lease ? "lease" : "wait");
    AUTO_JSON json_t *answer = open_request(e);
    if (!answer || thread_start(keep_up, NULL, e) < 0)
        return NULL;
    return json_incref(answer);
}

int tether_outcome(struct err *e)
{
    if (!tether.has_failed)
        return 0;
    *e = tether.failure;
    return -1;
}
