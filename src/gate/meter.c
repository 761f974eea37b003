#include "gate/meter.h"

#include "base/mem.h"
#include "gate/report.h"
#include "gate/spending/spending.h"
#include "gate/stream.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char TOTAL[] = "total";

/* It outlives its cap, so that revoking a rule and granting it again starts nothing afresh. */
struct meter {
    SLIST_ENTRY(meter) link;
    char *key;
    uint64_t used[2];
};

/* One set for a box and all its forks, so that forking multiplies no cap. */
struct meters {
    LIST_ENTRY(meters) link;
    char *family;
    size_t members;
    SLIST_HEAD(, meter) items;
};

static LIST_HEAD(, meters) families;

static struct meter *find_meter(const struct box *box, const char *key)
{
    struct meter *meter = SLIST_FIRST(&box->meters->items);
    while (meter && strcmp(meter->key, key) != 0)
        meter = SLIST_NEXT(meter, link);
    return meter;
}

static struct meter *make_meter(struct box *box, const char *key)
{
    struct meter *meter = find_meter(box, key);
    if (!meter) {
        meter = mem_zalloc(sizeof *meter);
        meter->key = mem_strdup(key);
        SLIST_INSERT_HEAD(&box->meters->items, meter, link);
    }
    return meter;
}

static uint64_t used_of(const struct box *box, const char *key, enum direction direction)
{
    const struct meter *meter = find_meter(box, key);
    return meter ? meter->used[direction] : 0;
}

static uint64_t limit_of(const struct byte_cap *cap, enum direction direction)
{
    return direction == UPWARD ? cap->upload : cap->download;
}

static struct meters *join(const char *family)
{
    struct meters *meters = LIST_FIRST(&families);
    while (meters && strcmp(meters->family, family) != 0)
        meters = LIST_NEXT(meters, link);
    if (!meters) {
        meters = mem_zalloc(sizeof *meters);
        meters->family = mem_strdup(family);
        LIST_INSERT_HEAD(&families, meters, link);
    }
    meters->members++;
    return meters;
}

void meters_restore(struct box *box, const char *family, const json_t *used)
{
    box->meters = join(family);
    const char *key;
    json_t *pair;
    json_object_foreach ((json_t *)used, key, pair) {
        uint64_t up = (uint64_t)json_integer_value(json_array_get(pair, 0));
        uint64_t down = (uint64_t)json_integer_value(json_array_get(pair, 1));
        if (strcmp(key, TOTAL) == 0) {
            box->bytes_up = up;
            box->bytes_down = down;
        } else {
            struct meter *meter = make_meter(box, key);
            meter->used[UPWARD] = max_u64(meter->used[UPWARD], up);
            meter->used[DOWNWARD] = max_u64(meter->used[DOWNWARD], down);
        }
    }
}

static json_t *pair_of(uint64_t up, uint64_t down)
{
    return json_pack("[I,I]", (json_int_t)up, (json_int_t)down);
}

json_t *meters_describe(const struct box *box)
{
    json_t *used = json_object();
    for (const struct meter *m = SLIST_FIRST(&box->meters->items); m; m = SLIST_NEXT(m, link))
        json_object_set_new(used, m->key, pair_of(m->used[UPWARD], m->used[DOWNWARD]));
    json_object_set_new(used, TOTAL, pair_of(box->bytes_up, box->bytes_down));
    return used;
}

static json_t *describe_use(const struct box *box, const struct byte_cap *cap,
                            enum direction direction)
{
    uint64_t limit = limit_of(cap, direction);
    return json_pack("{s:o,s:I}", "limit",
                     limit == UINT64_MAX ? json_null() : json_integer((json_int_t)limit), "used",
                     (json_int_t)used_of(box, cap->key, direction));
}

json_t *box_describe_caps(const struct box *box)
{
    json_t *caps = json_array();
    struct byte_cap cap;
    for (size_t n = 0; policy_cap(box->policy, n, &cap); n++)
        json_array_append_new(caps, json_pack("{s:s,s:o,s:o}", "key", cap.key, "upload",
                                              describe_use(box, &cap, UPWARD), "download",
                                              describe_use(box, &cap, DOWNWARD)));
    return caps;
}

void meters_free(struct box *box)
{
    if (--box->meters->members)
        return;
    for (struct meter *meter; (meter = SLIST_FIRST(&box->meters->items));) {
        SLIST_REMOVE_HEAD(&box->meters->items, link);
        free(meter->key);
        free(meter);
    }
    LIST_REMOVE(box->meters, link);
    free(box->meters->family);
    mem_drop(&box->meters);
}

static void explain(struct denial *denial, const struct byte_cap *cap, enum direction direction)
{
    denial->reason = DENIAL_CAP;
    snprintf(denial->detail, sizeof denial->detail, "%s of %" PRIu64 " bytes is used up",
             direction == UPWARD ? "max_upload" : "max_download", limit_of(cap, direction));
}

bool meter_admits(struct box *box, const struct route_grant *route, struct denial *denial)
{
    if (route->kind != ROUTE_SERVICE && spending_bytes_left(box) == 0) {
        spending_refuse_bytes(box, denial);
        return false;
    }
    for (const struct byte_cap *cap = route->caps; cap < route->caps + route->cap_count; cap++) {
        for (enum direction direction = UPWARD; direction <= DOWNWARD; direction++) {
            /* A cap of 0 asks for a connection that goes one way. */
            uint64_t limit = limit_of(cap, direction);
            if (limit > 0 && used_of(box, cap->key, direction) >= limit) {
                explain(denial, cap, direction);
                return false;
            }
        }
    }
    return true;
}

void meter_follow_route(struct conn *conn)
{
    for (size_t i = 0; i < conn->route.cap_count; i++)
        conn->meters[i] = make_meter(conn->box, conn->route.caps[i].key);
}

static uint64_t left_of(const struct conn *conn, size_t cap, enum direction direction)
{
    uint64_t limit = limit_of(&conn->route.caps[cap], direction);
    return limit - min_u64(limit, conn->meters[cap]->used[direction]);
}

static uint64_t left_of_budget(const struct conn *conn)
{
    return conn->route.kind == ROUTE_SERVICE ? UINT64_MAX : spending_bytes_left(conn->box);
}

uint64_t meter_allowance(const struct conn *conn, enum direction direction)
{
    uint64_t least = conn->is_cut ? 0 : left_of_budget(conn);
    for (size_t i = 0; i < conn->route.cap_count; i++)
        least = min_u64(least, left_of(conn, i, direction));
    return least;
}

void meter_count(struct conn *conn, enum direction direction, size_t len)
{
    if (conn->route.kind == ROUTE_SERVICE)
        return;
    for (size_t i = 0; i < conn->route.cap_count; i++)
        conn->meters[i]->used[direction] += len;
    *(direction == UPWARD ? &conn->bytes_up : &conn->bytes_down) += len;
    *(direction == UPWARD ? &conn->box->bytes_up : &conn->box->bytes_down) += len;
    spending_count_bytes(conn->box, len);
    report_use_later(conn->box);
}

void meter_refuse(struct conn *conn, enum direction direction)
{
    size_t cap = 0;
    while (cap < conn->route.cap_count && left_of(conn, cap, direction) > 0)
        cap++;
    if (conn->is_cut || (cap == conn->route.cap_count && left_of_budget(conn) > 0))
        return;
    struct denial denial = conn_denial(conn, DENIAL_CAP, "%s", "");
    if (cap < conn->route.cap_count)
        explain(&denial, &conn->route.caps[cap], direction);
    else
        spending_refuse_bytes(conn->box, &denial);
    conn_deny(conn, &denial);
    conn->is_cut = true;
    task_wake(&conn->task);
}

static struct conn *conn_of(struct flow *flow)
{
    return (struct conn *)((char *)flow - offsetof(struct conn, metered));
}

static ssize_t metered_read(struct flow *flow, uint8_t *out, size_t size)
{
    struct conn *conn = conn_of(flow);
    struct stream *s = conn->stream;
    uint64_t allowance = meter_allowance(conn, UPWARD);
    if (allowance == 0 && s->inbox.len) {
        meter_refuse(conn, UPWARD);
        return FLOW_FAILED;
    }
    ssize_t n = s->flow.ops->read(&s->flow, out, min_u64(size, allowance));
    if (n > 0)
        meter_count(conn, UPWARD, (size_t)n);
    return n;
}

static ssize_t metered_write(struct flow *flow, struct slice bytes)
{
    struct conn *conn = conn_of(flow);
    uint64_t allowance = meter_allowance(conn, DOWNWARD);
    if (allowance == 0) {
        meter_refuse(conn, DOWNWARD);
        return FLOW_FAILED;
    }
    bytes.len = min_u64(bytes.len, allowance);
    ssize_t n = conn->stream->flow.ops->write(&conn->stream->flow, bytes);
    if (n > 0)
        meter_count(conn, DOWNWARD, (size_t)n);
    return n;
}

static int metered_finish(struct flow *flow)
{
    struct conn *conn = conn_of(flow);
    return conn->is_cut ? FLOW_FAILED : conn->stream->flow.ops->finish(&conn->stream->flow);
}

static void metered_close(struct flow *flow, bool reset)
{
    struct conn *conn = conn_of(flow);
    conn->stream->flow.ops->close(&conn->stream->flow, reset || conn->is_cut);
    conn->stream = NULL;
}

void meter_wrap(struct conn *conn)
{
    static const struct flow_ops ops = {metered_read, metered_write, metered_finish, metered_close};
    conn->metered.ops = &ops;
    conn->inner = &conn->metered;
}
