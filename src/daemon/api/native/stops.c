/* The routes that make, list and lift stops. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/stops/hold.h"
#include "daemon/core/stops/stops.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SETTLING_CHECK_MS = 5 };

/* A stop that has been made or lifted, and the boxes that the answer waits for. */
struct settling {
    json_t *stop;
    struct task timer; /* the connection's own alarm is the server's */
    size_t count, settled;
    struct {
        struct box *box;
        size_t earlier_warnings;
    } boxes[];
};

static void settling_free(void *work)
{
    struct settling *s = work;
    for (size_t i = 0; i < s->count; i++)
        box_drop(&s->boxes[i].box);
    task_drop(&s->timer);
    json_decref(s->stop);
    free(s);
}

static void wake(void *task)
{
    task_wake(task);
}

static void begin_settling(struct exchange *x, json_t *stop)
{
    size_t most = 0;
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        most++;
    struct settling *s = exchange_begin_work(x, sizeof *s + most * sizeof *s->boxes, settling_free);
    s->stop = json_incref(stop);
    task_init(&s->timer, wake, &x->peer->task);
    LIST_FOREACH (box, &live_boxes, link) {
        if (!stop_covers_box(stop, box))
            continue;
        s->boxes[s->count].box = box_reference(box);
        s->boxes[s->count++].earlier_warnings = json_array_size(box->warnings);
    }
}

static json_t *describe_outcome(const struct settling *s, const struct caller *caller)
{
    json_t *boxes = json_array(), *warnings = json_array();
    for (size_t i = s->count; i-- > 0;) {
        const struct box *box = s->boxes[i].box;
        AUTO_JSON json_t *described = box_describe(box);
        if (box->created && caller_sees_box(caller, box))
            json_array_append_new(boxes, json_pack("{s:s,s:O}", "id", box->id, "state",
                                                   json_object_get(described, "state")));
        for (size_t n = s->boxes[i].earlier_warnings; n < json_array_size(box->warnings); n++)
            json_array_append_new(
                warnings, json_sprintf("box %s: %s", box->id,
                                       json_string_value(json_array_get(box->warnings, n))));
        if (box->left_behind)
            json_array_append_new(
                warnings, json_sprintf("box %s is not all removed: %s", box->id, box->detail));
    }
    json_t *outcome = stop_describe(s->stop);
    json_object_update_new(outcome, json_pack("{s:o,s:o}", "boxes", boxes, "warnings", warnings));
    return outcome;
}

static int reply_once_settled(struct exchange *x, int status, struct err *e)
{
    struct settling *s = x->work;
    int durable = exchange_await_disk(x, e);
    if (durable <= 0)
        return durable;
    while (s->settled < s->count && hold_has_settled(s->boxes[s->settled].box))
        s->settled++;
    if (s->settled == s->count)
        return exchange_reply(x, status, describe_outcome(s, &x->caller));
    task_wake_in(&s->timer, SETTLING_CHECK_MS);
    return HANDLER_WAIT;
}

static int make_stop(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        AUTO_JSON json_t *stop = stop_read_request(&x->caller, x->json, e);
        if (!stop || stop_make(stop, e) < 0)
            return -1;
        begin_settling(x, stop);
    }
    return reply_once_settled(x, 201, e);
}

static int lift_stop(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        AUTO_JSON json_t *stop = stop_lift(&x->caller, x->name, e);
        if (!stop)
            return -1;
        begin_settling(x, stop);
    }
    return reply_once_settled(x, 200, e);
}

/* A key learns of a stop for all principals only by naming its scope, as it would by meeting it. */
static bool is_selected(const struct exchange *x, const json_t *stop)
{
    static const char *const kinds[] = {"box", "session", "workflow", "tool"};
    bool is_named = false;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        const char *name = exchange_parameter(x, kinds[i]);
        if (name && (strcmp(json_text_at(stop, "kind", ""), kinds[i]) != 0 ||
                     strcmp(json_text_at(stop, "name", ""), name) != 0))
            return false;
        is_named = is_named || name;
    }
    const char *own = json_text_at(stop, "principal", NULL);
    const char *wanted = exchange_parameter(x, "principal");
    return (!wanted || (own && strcmp(own, wanted) == 0)) &&
           (!x->caller.key || ((own || is_named) && stop_is_for(stop, x->caller.principal)));
}

static int list_stops(struct exchange *x, struct err *e)
{
    uint64_t limit, after = 0, seen = 0;
    if (exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    const json_t *stops = stops_in_force();
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(stops); i++) {
        if (!is_selected(x, json_array_get(stops, i)) || seen++ < after)
            continue;
        if (json_array_size(items) == limit) {
            AUTO_FREE char *next = mem_format("%" PRIu64, after + limit);
            return exchange_reply_page(x, items, next);
        }
        json_array_append_new(items, stop_describe(json_array_get(stops, i)));
    }
    return exchange_reply_page(x, items, NULL);
}

const struct route STOP_ROUTES[] = {
    {"POST", "/v1/stops", make_stop, .body = BODY_JSON, .for_keys = true},
    {"GET", "/v1/stops", list_stops,
     .parameters = "box session workflow tool principal limit after", .for_keys = true},
    {"DELETE", "/v1/stops/{name}", .handle = lift_stop, .for_keys = true},
    {0},
};
