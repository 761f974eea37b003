#include "gate/visit.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/lane.h"
#include "gate/link.h"
#include "gate/socket.h"
#include "gate/stream.h"
#include "wire/msg.h"

#include <stdlib.h>

/* Longer than the guest's own, and shorter than what the daemon takes for a silent gate. */
enum { PATIENCE_MS = DOOR_PATIENCE_MS + 2000 };

struct visit {
    struct task task;
    json_t *ticket; /* until it is answered */
    int64_t give_up_at;
    struct flow *box, *visitor;
    struct lane inward, outward;
};

static void visit_end(struct visit *v, bool reset)
{
    struct err e;
    err_set(&e, &ERR_PORT_CLOSED, "the box did not take the connection");
    if (v->ticket)
        link_done(v->ticket, &e);
    json_decref(v->ticket);
    flow_close(&v->box, reset);
    flow_close(&v->visitor, reset);
    buf_free(&v->inward.held);
    buf_free(&v->outward.held);
    task_drop(&v->task);
    free(v);
}

static void visit_step(void *context)
{
    struct visit *v = context;
    const struct stream *stream = stream_of(v->box);
    if (!stream || !stream->is_agreed) {
        int64_t left = v->give_up_at - clock_steady_ms();
        if (!stream || !stream->channel || left <= 0)
            visit_end(v, true);
        else
            task_wake_in(&v->task, left);
        return;
    }
    if (v->ticket)
        link_done(v->ticket, NULL);
    json_decref(v->ticket);
    v->ticket = NULL;
    lane_pump(&v->inward, v->visitor, v->box);
    lane_pump(&v->outward, v->box, v->visitor);
    if (v->inward.state == LANE_SOURCE_FAILED || v->outward.state > LANE_FINISHED)
        visit_end(v, true);
    else if (v->outward.state == LANE_FINISHED &&
             (v->inward.state != LANE_OPEN || !stream->channel))
        visit_end(v, false);
}

void visit_start(struct box *box, const json_t *order, int fd)
{
    struct visit *v = mem_zalloc(sizeof *v);
    task_init(&v->task, visit_step, v);
    v->ticket = json_incref(json_object_get(order, "ticket"));
    v->give_up_at = clock_steady_ms() + PATIENCE_MS;
    v->visitor = socket_flow(fd, &v->task);
    AUTO_BUF struct buf fields = {.max = KIB(1)};
    msg_put_u64(&fields, DF_PORT, (uint64_t)json_integer_at(order, "port"));
    if (box)
        v->box = &stream_open(box->channel, DOOR_INBOUND, buf_slice(&fields), &v->task)->flow;
    task_wake(&v->task);
}
