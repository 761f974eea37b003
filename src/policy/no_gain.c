#include "policy/no_gain.h"

#include "policy/loaded.h"
#include "json/list.h"

static int refuse_uncovering(const struct selection *was, const struct grant *wider, struct err *e)
{
    err_set(e, &ERR_CONFLICT, "%s would still be allowed, by %.150s, and more widely than now",
            hosts_format(was->hosts, was->port).text, wider->text);
    return err_remedy(e, "Revoke '%.200s' too, and then allow what the box still needs.",
                      wider->text);
}

static bool same_pin(const struct grant *a, const struct grant *b)
{
    if (!a || !b)
        return a == b;
    return json_equal(json_object_get(a->rule, "to"), json_object_get(b->rule, "to"));
}

static int check_place(const struct grant *place, const struct grants *before,
                       const struct grants *after, struct err *e)
{
    struct selection now = grants_select(after, &place->hosts, place->port);
    if (!now.narrowest || (hosts_are_private(&place->hosts) && !now.private))
        return 0;
    struct selection was = grants_select(before, &place->hosts, place->port);
    if (!same_pin(was.pinned, now.pinned))
        return refuse_uncovering(&was, now.narrowest, e);
    if (was.least_rank == now.least_rank && was.implied == now.implied)
        return 0;
    for (const struct grant *grant = NULL; (grant = selection_next(&now, grant));)
        if (!selection_covers(&was, grant))
            return refuse_uncovering(&was, grant, e);
    return 0;
}

static bool overlap(const struct grants *some, const struct grants *others)
{
    for (size_t i = 0; i < some->count; i++) {
        for (size_t j = 0; j < others->count; j++) {
            const struct grant *a = &some->items[i], *b = &others->items[j];
            if (a->port == b->port && b->standing != GRANT_ASK &&
                (hosts_contain(&a->hosts, &b->hosts) || hosts_contain(&b->hosts, &a->hosts)))
                return true;
        }
    }
    return false;
}

static int keep_caps(const json_t *entries, const struct policy *after, json_t *kept, struct err *e)
{
    size_t i;
    json_t *entry;
    json_array_foreach (entries, i, entry) {
        if (!policy_has_cap(json_array_get(json_object_get(entry, "expands"), 0)) ||
            list_has(json_object_get(after->revision, "rules"), entry))
            continue;
        AUTO_GRANTS struct grants capped = {0};
        if (grants_add_one(&capped, entry, e) < 0)
            return -1;
        if (overlap(&capped, &after->grants))
            list_add(kept, json_deep_copy(entry));
    }
    return 0;
}

int no_gain_ensure(const json_t *before, json_t *after, struct err *e)
{
    AUTO_POLICY struct policy *was = policy_load(before, e);
    AUTO_POLICY struct policy *now = was ? policy_load(after, e) : NULL;
    if (!now)
        return -1;
    /* Patterns nest, so whatever is uncovered is so on the pattern of some rule. */
    for (size_t i = 0; i < was->grants.count; i++)
        if (check_place(&was->grants.items[i], &was->grants, &now->grants, e) < 0)
            return -1;
    AUTO_JSON json_t *kept = json_array();
    if (keep_caps(json_object_get(before, "kept_caps"), now, kept, e) < 0 ||
        keep_caps(json_object_get(before, "rules"), now, kept, e) < 0)
        return -1;
    json_object_del(after, "kept_caps");
    return json_array_size(kept) ? json_object_set(after, "kept_caps", kept) : 0;
}
