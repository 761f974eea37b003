/* The bytes that a box has used. The gate counts a family's caps as one, and reports them with
 * whichever box moved them. So the truth is the highest count that any of the family holds. */
#include "daemon/core/box.h"

#include "base/mem.h"
#include "daemon/store/store.h"
#include "policy/compile.h"

#include <string.h>

enum { MAX_COUNTERS = 4 * POLICY_MAX_RULES, MAX_COUNTER_KEY = 1024 };

/* Counts only rise, so that no report gives a box its allowance back. */
static bool raise_counter(json_t *used, const char *key, const json_t *reported)
{
    const json_t *before = json_object_get(used, key);
    json_int_t was[2] = {0}, now[2];
    if (json_unpack((json_t *)reported, "[II!]", &now[0], &now[1]) < 0 ||
        (!before && (json_object_size(used) >= MAX_COUNTERS || strlen(key) > MAX_COUNTER_KEY)))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(now); i++) {
        was[i] = json_integer_value(json_array_get(before, i));
        now[i] = now[i] > was[i] ? now[i] : was[i];
    }
    return (now[0] > was[0] || now[1] > was[1]) &&
           json_object_set_new(used, key, json_pack("[II]", now[0], now[1])) == 0;
}

bool door_raise_used(struct door *door, json_t *reported, bool with_total)
{
    bool raised = false;
    const char *key;
    const json_t *counter;
    json_object_foreach (reported, key, counter)
        if (with_total || strcmp(key, "total") != 0)
            raised = raise_counter(door->used, key, counter) || raised;
    return raised;
}

static void pass(const struct box *from, struct box *to)
{
    if (from != to && strcmp(from->family, to->family) == 0 &&
        door_raise_used(&to->door, from->door.used, false))
        store_put_traffic(to->id, to->door.used);
}

void door_pool_spend(struct box *box)
{
    const struct box *other;
    LIST_FOREACH (other, &live_boxes, link)
        pass(other, box);
}

void door_leave_spend(struct box *box)
{
    struct box *other;
    LIST_FOREACH (other, &live_boxes, link)
        pass(box, other);
}
