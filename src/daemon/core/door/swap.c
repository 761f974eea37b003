#include "daemon/core/door/swap.h"

#include "daemon/core/events.h"

static json_t *rules_gained(const struct grants *from, const struct grants *to)
{
    AUTO_JSON json_t *had = json_object();
    const json_t *before = json_object_get(from->policy, "rules");
    for (size_t i = 0; i < json_array_size(before); i++)
        json_object_set(had, json_text_at(json_array_get(before, i), "rule", ""), json_true());
    json_t *gained = json_array();
    const json_t *after = json_object_get(to->policy, "rules");
    for (size_t i = 0; i < json_array_size(after); i++) {
        const char *text = json_text_at(json_array_get(after, i), "rule", "");
        if (!json_object_get(had, text))
            json_array_append_new(gained, json_string(text));
    }
    return gained;
}

/* Those that have come, gone, or got another value or other hosts. */
static json_t *secrets_changed(const struct grants *from, const struct grants *to)
{
    json_t *changed = json_array();
    const json_t *before = json_object_get(from->policy, "secrets");
    const json_t *after = json_object_get(to->policy, "secrets");
    const char *name;
    const json_t *entry;
    json_object_foreach (to->secrets, name, entry)
        if (entry != json_object_get(from->secrets, name) ||
            !json_equal(json_object_get(before, name), json_object_get(after, name)))
            json_array_append_new(changed, json_string(name));
    json_object_foreach (from->secrets, name, entry)
        if (!json_object_get(to->secrets, name))
            json_array_append_new(changed, json_string(name));
    return changed;
}

static void add_event(const struct box *box, const struct grants *former)
{
    const struct grants *now = &box->door.grants;
    /* A new machine is given the same grants again, and that is no news. */
    if (now->policy != former->policy)
        events_add(box, "policy.changed", SOURCE_HOST,
                   json_pack("{s:O,s:O,s:o,s:o,s:o}", "revision", now->revision, "previous",
                             former->revision, "allowed", rules_gained(former, now), "revoked",
                             rules_gained(now, former), "secrets", secrets_changed(former, now)));
}

static void exchange(struct grants *a, struct grants *b)
{
    struct grants held = *a;
    *a = *b;
    *b = held;
}

static bool has_same_variables(const struct grants *a, const struct grants *b)
{
    return json_equal(a->env, b->env) && json_equal(a->sources, b->sources);
}

int swap_grants(struct box *box, struct grants *other, struct err *e)
{
    struct door *door = &box->door;
    if (door_seal(box, other, e) < 0)
        return -1;
    exchange(&door->grants, other);
    door->env_version += !has_same_variables(&door->grants, other);
    /* A new box's policy is in its record already, and the rest is stored as it comes up. */
    if (!box->created)
        return 0;
    box_save(box);
    add_event(box, other);
    if (store_commit(e) == 0)
        return 0;
    exchange(&door->grants, other);
    return -1;
}
