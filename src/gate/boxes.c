#include "gate/boxes.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/admit.h"
#include "gate/channel.h"
#include "gate/conn.h"
#include "gate/inspect/exchange.h"
#include "gate/link.h"
#include "gate/meter.h"
#include "gate/report.h"
#include "gate/spending/spending.h"
#include "gate/visit.h"
#include "wire/gate.h"
#include "wire/msg.h"

#include <stdlib.h>
#include <string.h>

enum { SETTLE_MS = 50 };

struct tenant {
    struct box box;
    LIST_ENTRY(tenant) link;
    struct task task;
    json_t *names, *grants; /* what the box borrows from */
    struct flow *forwards;  /* the DOOR_FORWARDS that the guest has yet to answer */
    json_t *tickets;        /* that wait for it */
    int64_t give_up_at;
    bool is_leaving; /* then the tickets wait for its end instead */
};

static LIST_HEAD(, tenant) tenants;

static struct tenant *find(const json_t *order)
{
    struct tenant *t = LIST_FIRST(&tenants);
    while (t && strcmp(t->box.id, json_text_at(order, "box", "")) != 0)
        t = LIST_NEXT(t, link);
    return t;
}

struct box *boxes_find_peer(const struct box *box, const char *id_or_name)
{
    struct box *named = NULL;
    struct tenant *t;
    LIST_FOREACH (t, &tenants, link) {
        if (strcmp(t->box.principal, box->principal) != 0)
            continue;
        if (strcmp(t->box.id, id_or_name) == 0)
            return &t->box;
        if (!named && t->box.name && strcmp(t->box.name, id_or_name) == 0)
            named = &t->box;
    }
    return named;
}

static void answer_tickets(struct tenant *t, json_t *taken)
{
    for (size_t i = 0; i < json_array_size(t->tickets); i++)
        link_send(json_pack("{s:s,s:O,s:O*}", "op", "done", "ticket", json_array_get(t->tickets, i),
                            "taken", taken));
    json_array_clear(t->tickets);
}

static void wipe_grants(struct tenant *t)
{
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(t->grants, "secrets"), name, secret) {
        const json_t *value = json_object_get(secret, "value");
        if (json_is_string(value))
            explicit_bzero((char *)json_string_value(value), json_string_length(value));
    }
    json_decref(t->grants);
    t->grants = NULL;
}

static void detach(struct tenant *t)
{
    struct box *box = &t->box;
    for (struct conn *conn = LIST_FIRST(&box->conns), *next; conn; conn = next) {
        next = LIST_NEXT(conn, link);
        conn_end(conn, true);
    }
    flow_close(&t->forwards, false);
    channel_free(box->channel);
    reporter_close(box);
    answer_tickets(t, NULL);
    exchange_forget_box(box);
    meters_free(box);
    spending_take_budget(box, NULL);
    policy_free(box->policy);
    wipe_grants(t);
    json_decref(t->names);
    json_decref(t->tickets);
    free(box->redirects);
    task_drop(&t->task);
    LIST_REMOVE(t, link);
    free(t);
}

static void hear_forwards(struct tenant *t, struct slice farewell)
{
    struct err e;
    bool is_taken = msg_get_err(farewell, &e) < 0;
    AUTO_JSON json_t *taken = is_taken ? json_from_err(&e) : NULL;
    if (is_taken && json_array_size(t->tickets) == 0)
        box_report(&t->box, "network.failed",
                   json_pack("{s:s,s:n,s:s}", "host", "localhost", "port", "message",
                             "a forwarded port is in use in the box"));
    answer_tickets(t, json_object_get(taken, "error"));
    flow_close(&t->forwards, false);
}

/* What a program wrote and closed just before its box ended is still delivered. */
static void detach_once_delivered(struct tenant *t)
{
    int64_t left = t->give_up_at - clock_steady_ms();
    bool has_settled = left <= GATE_PATIENCE_MS - SETTLE_MS;
    for (struct conn *conn = LIST_FIRST(&t->box.conns), *next; conn && has_settled; conn = next) {
        next = LIST_NEXT(conn, link);
        if (conn_awaits_only_an_answer(conn))
            conn_end(conn, false);
    }
    if (left > 0 && (channel_state(t->box.channel) < CHANNEL_CLOSED || t->box.conn_count))
        task_wake_in(&t->task, SETTLE_MS);
    else
        detach(t);
}

static void tenant_step(void *context)
{
    struct tenant *t = context;
    if (t->is_leaving) {
        detach_once_delivered(t);
        return;
    }
    if (channel_state(t->box.channel) == CHANNEL_BROKEN) {
        json_t *notice = json_pack("{s:s,s:s,s:s}", "op", "broken", "box", t->box.id, "cause",
                                   channel_fault(t->box.channel));
        detach(t);
        link_send(notice);
        return;
    }
    if (t->box.has_links != channel_has_links(t->box.channel)) {
        t->box.has_links = !t->box.has_links;
        report_knock(&t->box);
    }
    const struct stream *forwards = stream_of(t->forwards);
    if (forwards && !forwards->channel)
        hear_forwards(t, buf_slice(&forwards->farewell));
    int64_t left = t->forwards ? t->give_up_at - clock_steady_ms() : 0;
    if (left <= 0)
        answer_tickets(t, NULL);
    task_wake_in(&t->task, left > 0 ? left : -1);
}

/* Returns how many there are. */
static size_t send_forwards(struct tenant *t)
{
    AUTO_BUF struct buf fields = {.max = FRAME_MAX_PAYLOAD};
    struct host_name host;
    uint16_t port;
    size_t n = 0;
    for (; t->box.policy && policy_forward(t->box.policy, n, &host, &port); n++) {
        AUTO_BUF struct buf forward = {.max = KIB(1)};
        msg_put_str(&forward, DF_HOST, host_format(&host, 0).text);
        msg_put_u64(&forward, DF_PORT, port);
        msg_put(&fields, DF_FORWARD, buf_slice(&forward));
    }
    flow_close(&t->forwards, false);
    t->forwards = &stream_open(t->box.channel, DOOR_FORWARDS, buf_slice(&fields), &t->task)->flow;
    task_wake(&t->task);
    return n;
}

static void answer_later(struct tenant *t, const json_t *order)
{
    if (json_array_size(t->tickets) == 0)
        t->give_up_at = clock_steady_ms() + GATE_PATIENCE_MS;
    json_array_append(t->tickets, json_object_get(order, "ticket"));
}

static json_t *members_of(const json_t *order, const char *const *keys)
{
    json_t *members = json_object();
    for (; *keys; keys++)
        json_object_set(members, *keys, json_object_get(order, *keys));
    return members;
}

/* The old grants end whether or not the new ones can be loaded. */
static int take_grants(struct tenant *t, const json_t *order, struct err *e)
{
    struct box *box = &t->box;
    struct policy *before = box->policy;
    box->policy = policy_load(json_object_get(order, "policy"), e);
    const json_t *budget = json_object_get(order, "budget");
    if (box->policy)
        policy_cap_dollars(box->policy, json_is_true(json_object_get(budget, "dollars")));
    spending_take_budget(box, budget);
    report_forget_denials(box);
    for (struct conn *conn = LIST_FIRST(&box->conns), *next; conn; conn = next) {
        next = LIST_NEXT(conn, link);
        conn_review(conn, before);
    }
    policy_free(before);
    wipe_grants(t);
    t->grants =
        members_of(order, (const char *const[]){"policy", "revision", "secrets", "upstream", NULL});
    box->revision = json_text_at(t->grants, "revision", "");
    box->secrets = json_object_get(t->grants, "secrets");
    box->upstream = json_object_get(t->grants, "upstream");
    box->updates++;
    return box->policy ? 0 : -1;
}

static const char *hear_open(void *context, struct frame open)
{
    return admit(&((struct tenant *)context)->box, open);
}

static bool is_paused(const json_t *order)
{
    return json_is_true(json_object_get(order, "paused"));
}

void boxes_attach(const json_t *order, int fd)
{
    struct tenant *t = find(order);
    if (t)
        detach(t);
    t = mem_zalloc(sizeof *t);
    LIST_INSERT_HEAD(&tenants, t, link);
    task_init(&t->task, tenant_step, t);
    t->tickets = json_array();
    t->names = members_of(
        order, (const char *const[]){"box", "name", "session", "workflow", "principal", NULL});
    t->box = (struct box){
        .id = json_text_at(t->names, "box", ""),
        .name = json_text_at(t->names, "name", NULL),
        .session = json_text_at(t->names, "session", ""),
        .workflow = json_text_at(t->names, "workflow", ""),
        .principal = json_text_at(t->names, "principal", ""),
        .channel =
            channel_open(fd, json_is_true(json_object_get(order, "fresh")), &t->task, hear_open),
    };
    reporter_open(&t->box);
    meters_restore(&t->box, json_text_at(order, "family", t->box.id),
                   json_object_get(order, "used"));
    struct err e;
    int status = take_grants(t, order, &e);
    if (send_forwards(t) > 0 && !is_paused(order))
        answer_later(t, order);
    else
        link_done(json_object_get(order, "ticket"), status < 0 ? &e : NULL);
}

void boxes_update(const json_t *order)
{
    struct tenant *t = find(order);
    struct err e;
    int status =
        t ? take_grants(t, order, &e) : err_set(&e, &ERR_BOX_ENDED, "the box has lost its network");
    bool tells_guest = t && !is_paused(order);
    if (tells_guest)
        send_forwards(t);
    if (tells_guest && status == 0)
        answer_later(t, order);
    else
        link_done(json_object_get(order, "ticket"), status < 0 ? &e : NULL);
}

void boxes_detach(const json_t *order)
{
    struct tenant *t = find(order);
    if (!t) {
        link_done(json_object_get(order, "ticket"), NULL);
        return;
    }
    answer_later(t, order);
    t->is_leaving = true;
    t->box.awaits_conns = &t->task;
    channel_hang_up(t->box.channel);
    task_wake(&t->task);
}

void boxes_sync(const json_t *order)
{
    struct tenant *t = find(order);
    if (t)
        report_flush(&t->box);
    link_done(json_object_get(order, "ticket"), NULL);
}

void boxes_visit(const json_t *order, int fd)
{
    struct tenant *t = find(order);
    visit_start(t && !t->is_leaving ? &t->box : NULL, order, fd);
}
