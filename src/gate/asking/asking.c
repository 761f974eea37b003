#include "gate/asking/asking.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/link.h"
#include "gate/sniff.h"
#include "gate/stream.h"
#include "wire/opening.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_BACKLOG = 1024 * 1024 }; /* that the daemon has not read, for it to be asked more */

struct question {
    LIST_ENTRY(question) link;
    struct conn *conn;
    int64_t call;
    enum { WAITING, APPROVED, DENIED } state;
    char why[256];
};

static LIST_HEAD(, question) questions;
static int64_t last_call;

static struct question *put_question(struct conn *conn)
{
    struct question *q = mem_zalloc(sizeof *q);
    *q = (struct question){.conn = conn, .call = ++last_call};
    LIST_INSERT_HEAD(&questions, q, link);
    link_send(json_pack("{s:s,s:I,s:s,s:s,s:i}", "op", "ask.host", "call", (json_int_t)q->call,
                        "box", conn->box->id, "host", host_format(&conn->host, 0).text, "port",
                        conn->port));
    return q;
}

static void drop_question(void *state)
{
    struct question *q = state;
    if (q->state == WAITING)
        link_send(json_pack("{s:s,s:I}", "op", "ask.withdraw", "call", (json_int_t)q->call));
    LIST_REMOVE(q, link);
    free(q);
}

/* Only in a raw protocol is it usual to say everything, and then wait. A request that its client
 * has given up on must not be delivered later. */
static bool has_given_up(const struct stream *stream)
{
    if (!stream->got_eof)
        return false;
    enum opening opening = opening_recognise(&(struct opening_scan){0}, buf_slice(&stream->inbox));
    return stream->inbox.len == 0 || (opening != OPENING_OTHER && opening != OPENING_UNSURE);
}

static enum step deny(struct conn *conn, const char *why)
{
    struct denial denial = conn_denial(conn, DENIAL_APPROVAL, "%s", why);
    conn_deny(conn, &denial);
    return STEP_RESET;
}

static enum step asking_step(struct conn *conn)
{
    if (!conn->state && link_backlog() >= MAX_BACKLOG)
        return deny(conn, "hutch is too busy to ask");
    const struct question *q = conn->state = conn->state ? conn->state : put_question(conn);
    if (q->state == DENIED)
        return deny(conn, q->why);
    if (q->state == WAITING)
        return has_given_up(conn->stream) ? deny(conn, "the program stopped waiting") : STEP_WAIT;
    conn->began_at = clock_steady_ms();
    conn_hand_over(conn, &PROTOCOL_SNIFF);
    return STEP_WAIT;
}

const struct protocol PROTOCOL_ASKING = {"unknown", asking_step, drop_question};

void asking_follow(const json_t *order, int *fd) // NOLINT(readability-non-const-parameter)
{
    (void)fd;
    struct question *q = LIST_FIRST(&questions);
    while (q && q->call != json_integer_at(order, "call"))
        q = LIST_NEXT(q, link);
    if (!q || q->state != WAITING)
        return;
    q->state = json_is_true(json_object_get(order, "approved")) ? APPROVED : DENIED;
    snprintf(q->why, sizeof q->why, "%s", json_text_at(order, "why", ""));
    task_wake(&q->conn->task);
}
