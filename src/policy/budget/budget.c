/* A revision's `budget` has the caps that its box starts with, `budget_asked` those of them that
 * the request gave, and `prices` the manifest's. */
#include "policy/budget/caps.h"

#include "base/mem.h"
#include "policy/budget/prices.h"
#include "policy/ceiling.h"
#include "policy/part.h"

static void put_cap(json_t *revision, const char *member, enum cap cap, int64_t amount)
{
    if (amount == CAP_NONE)
        return;
    if (!json_object_get(revision, member))
        json_object_set_new(revision, member, json_object());
    json_object_set_new(json_object_get(revision, member), CAP_NAMES[cap], cap_json(cap, amount));
}

static int64_t cap_in(const json_t *holder, enum cap cap)
{
    return cap_read(json_object_get(holder, "budget"), cap);
}

static bool was_asked(const json_t *revision, enum cap cap)
{
    return cap_read(json_object_get(revision, "budget_asked"), cap) != CAP_NONE;
}

int caps_ask(const json_t *given, json_t *revision, struct err *e)
{
    AUTO_JSON json_t *asked = caps_check(given, false, e);
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        put_cap(revision, "budget", cap, cap_read(asked, cap));
        put_cap(revision, "budget_asked", cap, cap_read(asked, cap));
    }
    return asked ? 0 : -1;
}

static int compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                   struct err *e)
{
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        put_cap(revision, "budget", cap, cap_in(profile, cap));
    prices_adopt(inputs->manifest, revision);
    return caps_ask(json_object_get(inputs->box, "budget"), revision, e);
}

/* A profile may be shared by principals with different ceilings, so it gives way to theirs. */
static int bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e)
{
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        int64_t most = cap_in(ceiling, cap), own = cap_in(revision, cap);
        if (own <= most)
            continue;
        if (own == CAP_NONE || (is_principals && !was_asked(revision, cap))) {
            put_cap(revision, "budget", cap, most);
            continue;
        }
        AUTO_FREE char *what =
            mem_format("a budget of %s=%s", CAP_NAMES[cap], cap_format(cap, own).text);
        AUTO_FREE char *fix =
            mem_format("Ask for at most %s=%s", CAP_NAMES[cap], cap_format(cap, most).text);
        return ceiling_refuse(what, fix, e);
    }
    return 0;
}

const struct policy_part BUDGET_PART = {compile, bound};

int caps_hold_to_profile(const json_t *profile, const json_t *revision, struct err *e)
{
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        if (cap_in(revision, cap) <= cap_in(profile, cap))
            continue;
        err_set(e, &ERR_FORBIDDEN, "profile '%s' of this key allows a budget of at most %s=%s",
                json_text_at(profile, "name", ""), CAP_NAMES[cap],
                cap_format(cap, cap_in(profile, cap)).text);
        return err_remedy(e, "Ask for less, or ask the operator for a key with another profile.");
    }
    return 0;
}

int64_t cap_ceiling(const json_t *manifest, const char *principal, enum cap cap)
{
    int64_t general = cap_in(ceiling_of(manifest), cap);
    int64_t particular = cap_in(ceiling_of_principal(manifest, principal), cap);
    return general < particular ? general : particular;
}
