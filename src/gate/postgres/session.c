#include "gate/postgres/session.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

static const int64_t LOGIN_PATIENCE = SECONDS(60);
/* A box could otherwise keep the step busy by asking for encryption again and again. */
enum { MOST_MOVES = 32 };

bool pg_receive(struct pg_session *s, struct flow *flow, bool typed, struct pg_message *out)
{
    int missing;
    while ((missing = pg_missing(buf_slice(&s->in), typed, out)) > 0) {
        ssize_t n = flow_read_into(flow, &s->in, (size_t)missing);
        if (n == FLOW_WAIT)
            return false;
        if (n <= 0)
            break;
    }
    if (missing != 0)
        s->phase = PG_BROKEN;
    s->in.len = 0;
    return missing == 0;
}

bool pg_deny(struct pg_session *s, struct denial denial)
{
    conn_deny(s->conn, &denial);
    AUTO_JSON json_t *told = denial_describe(&denial);
    AUTO_FREE char *message = mem_format("hutch: %s", json_text_at(told, "message", "denied"));
    pg_put_error(&s->to_box, "28000", message, json_text_at(told, "grant", NULL));
    s->phase = PG_OVER;
    return true;
}

bool pg_fail(struct pg_session *s, const struct dial_failure *failure)
{
    if (failure->denied)
        return pg_deny(s, failure->denial);
    AUTO_FREE char *message = mem_format("hutch: %s", failure->cause);
    pg_put_error(&s->to_box, "08001", message, NULL);
    s->phase = PG_OVER;
    return true;
}

static struct pg_session *session_new(struct conn *conn)
{
    struct pg_session *s = mem_zalloc(sizeof *s);
    s->conn = conn;
    s->in.max = s->opening.max = s->to_box.max = s->to_server.max = 2 * (size_t)PG_MAX_MESSAGE;
    s->deadline = clock_steady_ms() + LOGIN_PATIENCE;
    task_wake_in(&conn->task, LOGIN_PATIENCE + 1);
    return s;
}

static void session_drop(void *state)
{
    struct pg_session *s = state;
    struct buf *const buffers[] = {&s->in, &s->to_box, &s->to_server, &s->opening};
    for (size_t i = 0; i < ARRAY_LEN(buffers); i++) {
        if (buffers[i]->storage)
            explicit_bzero(buffers[i]->storage, buffers[i]->capacity);
        buf_free(buffers[i]);
    }
    free(s->secret);
    free(s->own_password);
    free(s);
}

static enum step session_step(struct conn *conn)
{
    if (!conn->state)
        conn->state = session_new(conn);
    struct pg_session *s = conn->state;
    for (int moves = 0; moves < MOST_MOVES; moves++) {
        int flushed = flow_flush(conn->inner, &s->to_box);
        if (flushed == 0 && s->to_server.len)
            flushed = flow_flush(conn->outer, &s->to_server);
        if (flushed == FLOW_FAILED || s->phase == PG_BROKEN || clock_steady_ms() >= s->deadline)
            return STEP_RESET;
        if (flushed == FLOW_WAIT)
            return STEP_WAIT;
        if (s->phase == PG_OVER)
            return STEP_CLOSE;
        if (s->phase == PG_RELAYING) {
            task_wake_in(&conn->task, -1);
            conn_hand_over(conn, &PROTOCOL_RELAY);
            return STEP_WAIT;
        }
        bool moved = s->phase < PG_DIALLING ? pg_box_step(s) : pg_server_step(s);
        if (!moved && s->phase != PG_BROKEN)
            return STEP_WAIT;
    }
    task_wake(&conn->task);
    return STEP_WAIT;
}

const struct protocol PROTOCOL_POSTGRES = {"postgres", session_step, session_drop};
