#include "daemon/core/door/reports.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"
#include "policy/denial.h"

#include <string.h>

#define TYPE_PREFIX "network."

enum {
    MAX_EVENTS = 4096, /* in one report */
    MAX_EVENT_SIZE = 32 * 1024,
    MAX_TYPE = 40,
    MAX_CAUSE = 256,
};

static struct box *subject_of(const json_t *message)
{
    struct box *box = box_find_live(json_text_at(message, "box", ""));
    return box && box->door.generation ? box : NULL;
}

static bool is_type(const char *type)
{
    size_t prefix = strlen(TYPE_PREFIX), len = strlen(type);
    return len > prefix && len <= MAX_TYPE && text_starts_with(type, TYPE_PREFIX) &&
           strspn(type + prefix, "abcdefghijklmnopqrstuvwxyz_") == len - prefix;
}

static bool is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

static bool holds_container(json_t *value)
{
    bool found = false;
    for (size_t i = 0; i < json_array_size(value); i++)
        found = found || is_container(json_array_get(value, i));
    const char *key;
    const json_t *member;
    json_object_foreach (value, key, member)
        found = found || is_container(member);
    return found;
}

static bool is_data(json_t *data)
{
    bool valid = json_is_object(data) && json_dumpb(data, NULL, 0, JSON_COMPACT) <= MAX_EVENT_SIZE;
    const char *key;
    json_t *member;
    json_object_foreach (data, key, member)
        valid = valid && !holds_container(member);
    return valid;
}

static bool add_event(struct box *box, const json_t *event)
{
    const char *type = json_text_at(event, "type", "");
    json_t *data = json_object_get(event, "data");
    if (!is_type(type) || !is_data(data))
        return false;
    /* People paste a denial's grant into their shell, so it is worded here. */
    if (strcmp(type, "network.denied") == 0) {
        struct denial denial;
        if (!denial_read(data, &denial))
            return false;
        json_object_update_new(data, denial_describe(&denial));
    }
    if (strcmp(type, "network.connected") == 0)
        intake_note(box, INTAKE_NETWORK);
    events_add(box, type, SOURCE_HOST, json_incref(data));
    return true;
}

static int64_t bytes_moved(const struct box *box)
{
    const json_t *total = json_object_get(box->door.used, "total");
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(total); i++)
        sum += min_u64((uint64_t)json_integer_value(json_array_get(total, i)), GIB(1) << 20);
    return (int64_t)sum;
}

void reports_hear(const json_t *report)
{
    struct box *box = subject_of(report);
    if (!box)
        return;
    const json_t *events = json_object_get(report, "events");
    size_t count = json_array_size(events), dropped = count;
    for (size_t i = 0; i < min_u64(count, MAX_EVENTS); i++)
        dropped -= add_event(box, json_array_get(events, i));
    if (dropped && !box->door.misreported)
        log_line("the gate sent events of box %s that are not well formed", box->id);
    box->door.misreported = box->door.misreported || dropped;

    int64_t before = bytes_moved(box);
    if (!door_raise_used(&box->door, json_object_get(report, "used"), true))
        return;
    store_put_traffic(box->id, box->door.used);
    budget_count_bytes(box, bytes_moved(box) - before);
}

void reports_hear_knock(const json_t *message)
{
    struct box *box = subject_of(message);
    if (!box)
        return;
    box->door.linked_through =
        json_is_true(json_object_get(message, "open")) ? gate_generation() : 0;
    intake_note(box, INTAKE_PORT);
    box_note_activity(box);
    task_wake(&box->task);
}

void reports_hear_broken(const json_t *message)
{
    struct box *box = subject_of(message);
    if (!box || box->door.cut_off.kind)
        return;
    struct slice cause = slice_str(json_text_at(message, "cause", ""));
    cause.len = min_u64(cause.len, MAX_CAUSE);
    struct err e;
    err_set(&e, &ERR_GUEST, "box %s has lost its network: %.*s", box->id, (int)cause.len,
            cause.ptr);
    door_cut_off(box, &e);
}
