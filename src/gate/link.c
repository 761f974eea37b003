#include "gate/link.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "gate/asking/asking.h"
#include "gate/boxes.h"
#include "gate/brokering/brokering.h"
#include "gate/http/tls.h"
#include "gate/inspect/exchange.h"
#include "gate/spending/spending.h"
#include "loop/courier.h"
#include "json/list.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct courier *courier;
static struct task task;
static json_t *shunned;

bool link_daemon_has_port(uint16_t port)
{
    AUTO_JSON json_t *number = json_integer(port);
    return list_has(shunned, number);
}

void link_send(json_t *message)
{
    struct err e;
    if (courier_send(courier, message, -1, &e) < 0)
        log_failure(&e);
}

int link_dial_service(const char *box)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return -1;
    AUTO_FD int ours = pair[0];
    AUTO_FD int theirs = pair[1];
    json_t *message = json_pack("{s:s,s:s}", "op", "service", "box", box);
    return courier_send(courier, message, theirs, &(struct err){0}) < 0 ? -1 : fd_take(&ours);
}

void link_done(const json_t *ticket, const struct err *e)
{
    AUTO_JSON json_t *failure = e ? json_from_err(e) : NULL;
    if (ticket)
        link_send(json_pack("{s:s,s:O,s:O*}", "op", "done", "ticket", ticket, "error",
                            json_object_get(failure, "error")));
    else if (e)
        log_failure(e);
}

size_t link_backlog(void)
{
    return courier_backlog(courier);
}

static void take_keys(const json_t *order)
{
    struct err e;
    bool failed =
        tls_prepare(&e) < 0 || tls_take_keys(order, &e) < 0 || identity_take_keys(order, &e) < 0;
    link_done(json_object_get(order, "ticket"), failed ? &e : NULL);
}

static void follow(const json_t *order, int *fd)
{
    const char *op = json_text_at(order, "op", "");
    struct err e;
    if (strcmp(op, "keys") == 0) {
        take_keys(order);
    } else if (strcmp(op, "attach") == 0 && *fd >= 0) {
        boxes_attach(order, fd_take(fd));
    } else if (strcmp(op, "visit") == 0 && *fd >= 0) {
        boxes_visit(order, fd_take(fd));
    } else if (strcmp(op, "shun") == 0) {
        json_decref(shunned);
        shunned = json_incref(json_object_get(order, "ports"));
    } else if (text_starts_with(op, "ask.")) {
        asking_follow(order, fd);
    } else if (text_starts_with(op, "meter.")) {
        spending_follow(order, fd);
    } else if (text_starts_with(op, "broker.")) {
        brokering_follow(order, fd);
    } else if (strcmp(op, "update") == 0) {
        boxes_update(order);
    } else if (strcmp(op, "detach") == 0) {
        boxes_detach(order);
    } else if (strcmp(op, "sync") == 0) {
        boxes_sync(order);
    } else {
        err_set(&e, &ERR_INTERNAL, "the gate cannot follow the order \"%s\"", op);
        link_done(json_object_get(order, "ticket"), &e);
    }
}

static void link_step(void *unused)
{
    (void)unused;
    for (;;) {
        AUTO_JSON json_t *order = NULL;
        AUTO_FD int fd = -1;
        int status = courier_receive(courier, &order, &fd);
        if (status < 0)
            loop_stop();
        if (status <= 0)
            return;
        follow(order, &fd);
    }
}

void link_open(int fd, const char *confinement)
{
    task_init(&task, link_step, NULL);
    courier = courier_open(fd, &task);
    link_send(
        json_pack("{s:s,s:s,s:i}", "op", "ready", "confinement", confinement, "pid", getpid()));
}
