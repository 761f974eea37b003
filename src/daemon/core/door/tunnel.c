#include "daemon/core/door/tunnel.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/browser/browser.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { BUSY = 128 * 1024 };

/* One page makes hundreds of connections, and one event stands for them. */
static const int64_t EVENT_INTERVAL = SECONDS(60);

struct tunnel *tunnel_open(struct box *box, uint16_t port, struct task *owner, struct err *e)
{
    return browser_check_port(box, port, e) < 0 ? NULL : tunnel_open_unchecked(box, port, owner, e);
}

struct tunnel *tunnel_open_unchecked(struct box *box, uint16_t port, struct task *owner,
                                     struct err *e)
{
    if (box_check_running(box, e) < 0)
        return NULL;
    box_note_activity(box);
    intake_note(box, INTAKE_PORT);
    struct tunnel *t = mem_zalloc(sizeof *t);
    *t = (struct tunnel){.inward.max = MIB(1),
                         .outward.max = MIB(1),
                         .box = box_reference(box),
                         .port = port,
                         .owner = owner,
                         .fd = -1};
    return t;
}

static void note_visit(const struct tunnel *t)
{
    struct door *door = &t->box->door;
    int64_t now = clock_steady_ms();
    if (door->visited_port == t->port && now - door->visited_at < EVENT_INTERVAL)
        return;
    door->visited_port = t->port;
    door->visited_at = now;
    events_add(t->box, "port.visited", SOURCE_HOST, json_pack("{s:i}", "port", t->port));
}

/* 1 once the gate has been asked. It cannot be before it knows of the box. */
static int ask_gate(struct tunnel *t, struct err *e)
{
    const struct door *door = &t->box->door;
    if (box_check_running(t->box, e) < 0 || gate_check(e) < 0)
        return -1;
    if (door->cut_off.kind) {
        *e = door->cut_off;
        return -1;
    }
    if (!gate_generation() || door->generation != gate_generation() || door->fresh) {
        bell_listen(gate_generation() ? &doors_changed : &gate_changed, &t->listener, t->owner);
        return 0;
    }
    listener_drop(&t->listener);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "connect to the gate");
    AUTO_FD int theirs = pair[1];
    t->fd = pair[0];
    watch_init(&t->readable, t->fd, EV_READ, t->owner);
    watch_init(&t->writable, t->fd, EV_WRITE, t->owner);
    gate_send(json_pack("{s:s,s:s,s:i}", "op", "visit", "box", t->box->id, "port", t->port), theirs,
              &t->ticket, t->owner);
    note_visit(t);
    return 1;
}

static void move_bytes(struct tunnel *t)
{
    t->is_deaf = t->is_deaf || fd_flush(t->fd, &t->inward) < 0;
    if (t->is_deaf)
        buf_consume(&t->inward, t->inward.len);
    if (t->inward_ends && !t->inward.len && !t->is_finished)
        t->is_finished = shutdown(t->fd, SHUT_WR) == 0;
    if (t->readable.ready && !t->outward_ended && t->outward.len < BUSY) {
        t->readable.ready = false;
        ssize_t n = fd_read_into(t->fd, &t->outward, BUSY);
        t->outward_ended = n == 0 || (n < 0 && errno != EAGAIN);
    }
    watch_enable(&t->readable, !t->outward_ended && t->outward.len < BUSY);
    watch_enable(&t->writable, t->inward.len > 0);
}

int tunnel_step(struct tunnel *t, struct err *e)
{
    int asked = t->fd >= 0 ? 1 : ask_gate(t, e);
    if (asked <= 0 || t->ticket.state == TICKET_WAITING)
        return asked < 0 ? -1 : 0;
    if (t->ticket.state == TICKET_LOST)
        return err_set(e, &ERR_GATE, "the gate was replaced while it connected");
    if (t->ticket.state == TICKET_FAILED)
        return box_check_running(t->box, e) < 0
                   ? -1
                   : err_set(e, &ERR_PORT_CLOSED,
                             "the port is not open: nothing in box %s answers on %u", t->box->id,
                             t->port);
    move_bytes(t);
    return 1;
}

bool tunnel_has_room(const struct tunnel *t)
{
    return t->inward.len < BUSY;
}

void tunnel_free(void *tunnel)
{
    struct tunnel *t = tunnel;
    if (!t)
        return;
    ticket_drop(&t->ticket);
    listener_drop(&t->listener);
    watch_drop(&t->readable);
    watch_drop(&t->writable);
    fd_drop(&t->fd);
    buf_free(&t->inward);
    buf_free(&t->outward);
    box_drop(&t->box);
    free(t);
}
