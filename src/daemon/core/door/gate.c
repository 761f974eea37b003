#include "daemon/core/door/gate.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/approvals/approvals.h"
#include "daemon/core/box.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/door/reports.h"
#include "daemon/core/door/vault.h"
#include "daemon/tier/launcher.h"
#include "loop/courier.h"

#include <string.h>
#include <sys/socket.h>

enum { MESSAGES_AT_ONCE = 256, FAILED_STARTS_TO_REFUSE = 3 };

static const int64_t EXPECTATION = SECONDS(1);
static const int64_t START_PATIENCE = SECONDS(20);
static const int64_t SILENCE_PATIENCE = SECONDS(8);
static const int64_t TICKET_PATIENCE = SECONDS(20);
static const int64_t HEARTBEAT = SECONDS(2);
static const int64_t FIRST_PAUSE = 20, LONGEST_PAUSE = SECONDS(5);

struct bell gate_changed;

static struct {
    struct task task;
    struct courier *courier; /* NULL between two gates */
    uint64_t generation;
    bool ready, has_keys;
    char confinement[64];
    int64_t pid;
    int64_t started_at, heard_at, next_start, pause; /* on the steady clock */
    unsigned failed_starts;                          /* in a row */
    const char *fault;                               /* of this gate, for its task to act on */
    LIST_HEAD(, ticket) tickets;                     /* those waiting, newest first */
    int64_t last_ticket;
    struct ticket heartbeat;
    gate_service *service;
    json_t *shunned;
} gate;

void ticket_drop(struct ticket *ticket)
{
    if (ticket->state == TICKET_WAITING)
        LIST_REMOVE(ticket, link);
    ticket->state = TICKET_UNUSED;
}

static void hear_done(const json_t *message)
{
    struct ticket *ticket = LIST_FIRST(&gate.tickets);
    while (ticket && ticket->number != json_integer_at(message, "ticket"))
        ticket = LIST_NEXT(ticket, link);
    if (!ticket)
        return;
    ticket_drop(ticket);
    ticket->state = json_is_object(json_object_get(message, "error")) ? TICKET_FAILED : TICKET_DONE;
    json_t *taken = json_object_get(message, "taken");
    if (ticket->state == TICKET_FAILED) {
        json_to_err(message, &ticket->failure);
    } else if (json_is_object(taken)) {
        AUTO_JSON json_t *body = json_pack("{s:O}", "error", taken);
        json_to_err(body, &ticket->failure);
        ticket->failure.kind = &ERR_CONFLICT; /* the guest does not choose the status */
    }
    task_wake(ticket->owner);
}

static void hear_ready(const json_t *message)
{
    const char *confinement = json_text_at(message, "confinement", "");
    if (gate.ready || !*confinement ||
        confinement[strspn(confinement, "abcdefghijklmnopqrstuvwxyz0123456789+-")] ||
        !slice_to_str(slice_str(confinement), gate.confinement, sizeof gate.confinement)) {
        gate.fault = "greeted the daemon wrongly";
        return;
    }
    gate.ready = true;
    gate.failed_starts = 0;
    struct ticket *ticket;
    LIST_FOREACH (ticket, &gate.tickets, link)
        ticket->given_at = gate.heard_at;
    gate.pid = json_integer_at(message, "pid") & INT32_MAX;
    bell_ring(&gate_changed);
}

void gate_serve_with(gate_service *service)
{
    gate.service = service;
}

static void hear_service(const json_t *message, int *fd)
{
    struct box *box = box_find_live(json_text_at(message, "box", ""));
    int type = 0;
    if (box && gate.service &&
        getsockopt(*fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
        type == SOCK_STREAM && fd_set_nonblocking(*fd) == 0)
        gate.service(box, fd_take(fd));
}

static void hear(const json_t *message, int *fd)
{
    struct slice op = slice_str(json_text_at(message, "op", ""));
    gate.heard_at = clock_steady_ms();
    if (slice_equals(op, "ready"))
        hear_ready(message);
    else if (slice_equals(op, "done"))
        hear_done(message);
    else if (slice_equals(op, "report"))
        reports_hear(message);
    else if (slice_equals(op, "service"))
        hear_service(message, fd);
    else if (slice_equals(op, "knock"))
        reports_hear_knock(message);
    else if (slice_equals(op, "broken"))
        reports_hear_broken(message);
    else if (slice_skip(&op, "ask."))
        approvals_hear_gate(message);
    else if (slice_skip(&op, "meter."))
        budget_hear_gate(message);
    else
        gate.fault = "sent a message that makes no sense";
}

void gate_listen(void)
{
    for (int i = 0; gate.courier && !gate.fault && i < MESSAGES_AT_ONCE; i++) {
        AUTO_JSON json_t *message = NULL;
        AUTO_FD int fd = -1;
        int heard = courier_receive(gate.courier, &message, &fd);
        if (heard == 0)
            return;
        if (heard < 0)
            gate.fault = "has gone";
        else
            hear(message, &fd);
    }
    /* The rest waits for the loop's next turn, so that a flood holds nothing else up. */
    if (gate.courier)
        task_wake_in(&gate.task, 0);
}

static void let_go(int64_t now)
{
    log_line("the gate %s; another will be started", gate.fault);
    courier_free(gate.courier);
    gate.courier = NULL;
    for (struct ticket *ticket; (ticket = LIST_FIRST(&gate.tickets));) {
        ticket_drop(ticket);
        ticket->state = TICKET_LOST;
        task_wake(ticket->owner);
    }
    gate.failed_starts += !gate.ready;
    if (gate.ready && now - gate.started_at >= LONGEST_PAUSE)
        gate.pause = 0;
    gate.next_start = now + gate.pause;
    gate.pause = (int64_t)min_u64(max_u64(2 * gate.pause, FIRST_PAUSE), LONGEST_PAUSE);
    gate.ready = gate.has_keys = false;
    gate.fault = NULL;
    bell_ring(&gate_changed);
}

static void send_shunned(void)
{
    struct err e;
    if (gate.courier && gate.shunned &&
        courier_send(gate.courier, json_pack("{s:s,s:O}", "op", "shun", "ports", gate.shunned), -1,
                     &e) < 0)
        gate.fault = "could not be written to";
}

void gate_shun_port(uint16_t port)
{
    gate.shunned = gate.shunned ? gate.shunned : json_array();
    json_array_append_new(gate.shunned, json_integer(port));
    send_shunned();
}

static void ask_for_one(int64_t now)
{
    struct err e;
    int fd = launcher_ask(LAUNCHER_GATE, slice_str(""), SOCK_STREAM, &e);
    gate.generation++;
    gate.started_at = gate.heard_at = now;
    if (fd < 0) {
        log_line("%s", e.cause);
        gate.fault = "could not be asked for";
        return;
    }
    gate.courier = courier_open(fd, &gate.task);
    send_shunned();
    bell_ring(&gate_changed);
}

static const char *find_delay(int64_t now)
{
    if (!gate.ready)
        return now - gate.started_at >= START_PATIENCE ? "did not start in time" : NULL;
    const struct ticket *ticket;
    LIST_FOREACH (ticket, &gate.tickets, link) {
        int64_t waited = now - ticket->given_at;
        if (waited >= TICKET_PATIENCE ||
            (waited >= SILENCE_PATIENCE && now - gate.heard_at >= SILENCE_PATIENCE))
            return "does not answer";
    }
    return NULL;
}

/* With no box, nothing depends on a gate that is ready, and the daemon may sleep. */
static void set_alarm(int64_t now)
{
    if (!gate.courier)
        task_wake_in(&gate.task, gate.next_start > now ? gate.next_start - now : 0);
    else if (!gate.ready || !LIST_EMPTY(&live_boxes))
        task_wake_in(&gate.task, HEARTBEAT);
}

static void gate_step(void *unused)
{
    (void)unused;
    int64_t now = clock_steady_ms();
    if (!gate.courier && now >= gate.next_start)
        ask_for_one(now);
    set_alarm(now);
    gate_listen();
    if (gate.courier && !gate.fault)
        gate.fault = find_delay(now);
    if (gate.fault) {
        let_go(now);
        set_alarm(now);
    } else if (!gate.ready) {
        bell_ring(&gate_changed); /* it may no longer be expected */
    } else if (gate.heartbeat.state != TICKET_WAITING && now - gate.heard_at >= HEARTBEAT) {
        gate_send(json_pack("{s:s}", "op", "sync"), -1, &gate.heartbeat, NULL);
    }
}

void gate_start(void)
{
    task_init(&gate.task, gate_step, NULL);
    ask_for_one(clock_steady_ms());
    task_wake(&gate.task);
}

uint64_t gate_generation(void)
{
    return gate.courier ? gate.generation : 0;
}

bool gate_is_expected(void)
{
    return gate_generation() == 1 && !gate.ready &&
           clock_steady_ms() - gate.started_at < EXPECTATION;
}

const char *gate_confinement(void)
{
    return gate.ready ? gate.confinement : NULL;
}

int64_t gate_pid(void)
{
    return gate.ready ? gate.pid : 0;
}

int gate_check(struct err *e)
{
    if (gate.failed_starts < FAILED_STARTS_TO_REFUSE)
        return 0;
    return err_set(e, &ERR_GATE, "the gate, which carries all network traffic, does not start");
}

void gate_send(json_t *message, int fd, struct ticket *ticket, struct task *owner)
{
    ticket_drop(ticket);
    *ticket = (struct ticket){.state = TICKET_LOST,
                              .owner = owner,
                              .number = ++gate.last_ticket,
                              .given_at = clock_steady_ms()};
    if (!gate.courier) {
        json_decref(message);
        return;
    }
    json_object_set_new(message, "ticket", json_integer(ticket->number));
    /* A gate that has missed a message may hold grants that have been taken back. */
    if (courier_send(gate.courier, message, fd, &ticket->failure) < 0) {
        log_line("%s", ticket->failure.cause);
        gate.fault = "could not be written to";
    }
    ticket->state = TICKET_WAITING;
    LIST_INSERT_HEAD(&gate.tickets, ticket, link);
    task_wake(&gate.task);
}

int gate_send_keys(struct err *e)
{
    const json_t *authority = vault_authority(e);
    if (!authority || !gate.courier || gate.has_keys)
        return authority ? 0 : -1;
    json_t *message = json_deep_copy(authority);
    json_object_set_new(message, "op", json_string("keys"));
    gate.has_keys = courier_send(gate.courier, message, -1, e) == 0;
    return gate.has_keys ? 0 : -1;
}
