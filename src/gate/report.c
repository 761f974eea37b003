#include "gate/report.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/link.h"
#include "gate/meter.h"
#include "wire/door.h"
#include "wire/msg.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_MS = 10,
    BATCH_MOST = 256, /* events, so that a report stays far below the link's limit */
    TICK_MS = 1000,
    DENIALS_REMEMBERED = 16,
    /* Bytes that the daemon has not read, beyond which events, then denials, are only counted. */
    BACKLOG_FOR_EVENTS = 1024 * 1024,
    BACKLOG_FOR_DENIALS = 4 * 1024 * 1024,
};

static const char DENIED[] = "network.denied";

/* In thousandths of an event. */
struct allowance {
    int64_t left, most, per_ms, topped_up_at;
};

struct reporter {
    struct task batcher, ticker;
    json_t *events, *counts;
    struct allowance for_events, for_denials;
    struct recent {
        json_t *denial;
        int64_t until;
    } recent[DENIALS_REMEMBERED];
    size_t next_recent;
    int64_t sent_at;
    bool use_has_changed, tick_is_due, has_knock;
    /* The first of each is told at once: the provenance of what the box then writes rests on it. */
    bool has_told_knock, has_told_connection;
};

static struct allowance allowance_of(int64_t burst, int64_t a_second)
{
    return (struct allowance){burst * 1000, burst * 1000, a_second, clock_steady_ms()};
}

static bool spend(struct allowance *a)
{
    int64_t now = clock_steady_ms();
    a->left += (now - a->topped_up_at) * a->per_ms;
    a->left = a->left < a->most ? a->left : a->most;
    a->topped_up_at = now;
    if (a->left < 1000)
        return false;
    a->left -= 1000;
    return true;
}

static void tick_later(struct reporter *r)
{
    if (!r->tick_is_due)
        task_wake_in(&r->ticker, TICK_MS);
    r->tick_is_due = true;
}

static void count(struct reporter *r, const char *type)
{
    json_object_set_new(r->counts, type, json_integer(json_integer_at(r->counts, type) + 1));
    tick_later(r);
}

static void add_event(struct reporter *r, const char *type, json_t *data)
{
    json_array_append_new(r->events, json_pack("{s:s,s:o}", "type", type, "data", data));
}

static void send_batch(void *context)
{
    struct box *box = context;
    struct reporter *r = box->reporter;
    if (r->has_knock)
        link_send(
            json_pack("{s:s,s:s,s:b}", "op", "knock", "box", box->id, "open", box->has_links));
    r->has_knock = false;
    if (json_array_size(r->events) == 0 && !r->use_has_changed)
        return;
    link_send(json_pack("{s:s,s:s,s:o,s:o}", "op", "report", "box", box->id, "events", r->events,
                        "used", meters_describe(box)));
    r->events = json_array();
    r->use_has_changed = false;
    r->sent_at = clock_steady_ms();
    task_wake_in(&r->batcher, -1);
}

void report_flush(struct box *box)
{
    struct reporter *r = box->reporter;
    if (json_object_size(r->counts)) {
        add_event(r, "network.summary", json_pack("{s:o}", "counts", r->counts));
        r->counts = json_object();
    }
    send_batch(box);
}

static void tick(void *context)
{
    struct box *box = context;
    box->reporter->tick_is_due = false;
    if (link_backlog() < BACKLOG_FOR_DENIALS)
        report_flush(box);
    else
        tick_later(box->reporter);
}

void report_use_later(struct box *box)
{
    box->reporter->use_has_changed = true;
    tick_later(box->reporter);
}

void report_knock(struct box *box)
{
    struct reporter *r = box->reporter;
    if (!r->has_knock && link_backlog() < BACKLOG_FOR_DENIALS)
        task_wake_in(&r->batcher, BATCH_MS);
    r->has_knock = true;
    if (!r->has_told_knock)
        send_batch(box);
    r->has_told_knock = true;
    tick_later(r);
}

void box_report(struct box *box, const char *type, json_t *data)
{
    struct reporter *r = box->reporter;
    if (data && !r->has_told_connection && strcmp(type, "network.connected") == 0) {
        r->has_told_connection = true;
        add_event(r, type, data);
        send_batch(box);
        return;
    }
    if (!data || link_backlog() >= BACKLOG_FOR_EVENTS || !spend(&r->for_events)) {
        json_decref(data);
        count(r, type);
        return;
    }
    add_event(r, type, data);
    int64_t wait = r->sent_at + BATCH_MS - clock_steady_ms();
    if (json_array_size(r->events) >= BATCH_MOST)
        send_batch(box);
    else if (json_array_size(r->events) == 1)
        task_wake_in(&r->batcher, wait > 0 ? wait : 0);
}

/* Remembers it if it is not. */
static bool is_repeat(struct reporter *r, json_t *denial)
{
    int64_t now = clock_steady_ms();
    for (size_t i = 0; i < DENIALS_REMEMBERED; i++)
        if (now < r->recent[i].until && json_equal(r->recent[i].denial, denial))
            return true;
    struct recent *oldest = &r->recent[r->next_recent++ % DENIALS_REMEMBERED];
    json_decref(oldest->denial);
    *oldest = (struct recent){json_incref(denial), now + REPORT_FOLD_MS};
    return false;
}

void report_denial(struct box *box, const struct denial *denial, struct buf *fields)
{
    struct reporter *r = box->reporter;
    AUTO_JSON json_t *packed = denial_pack(denial);
    if (is_repeat(r, packed) || link_backlog() >= BACKLOG_FOR_DENIALS || !spend(&r->for_denials)) {
        count(r, DENIED);
    } else {
        add_event(r, DENIED, denial_describe(denial));
        send_batch(box);
    }
    AUTO_BUF struct buf text = {.max = DOOR_MAX_DENIAL};
    json_write(&text, packed);
    msg_put(fields, DF_DENIAL, buf_slice(&text));
}

void report_forget_denials(struct box *box)
{
    for (size_t i = 0; i < DENIALS_REMEMBERED; i++) {
        json_decref(box->reporter->recent[i].denial);
        box->reporter->recent[i] = (struct recent){0};
    }
}

void reporter_open(struct box *box)
{
    struct reporter *r = box->reporter = mem_zalloc(sizeof *r);
    r->events = json_array();
    r->counts = json_object();
    r->for_events = allowance_of(REPORT_EVENT_BURST, REPORT_EVENTS_A_SECOND);
    r->for_denials = allowance_of(REPORT_DENIAL_BURST, REPORT_DENIALS_A_SECOND);
    task_init(&r->batcher, send_batch, box);
    task_init(&r->ticker, tick, box);
}

void reporter_close(struct box *box)
{
    struct reporter *r = box->reporter;
    report_flush(box);
    report_forget_denials(box);
    task_drop(&r->batcher);
    task_drop(&r->ticker);
    json_decref(r->events);
    json_decref(r->counts);
    mem_drop(&box->reporter);
}
