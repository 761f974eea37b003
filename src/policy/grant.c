#include "policy/grant.h"

#include "base/mem.h"
#include "policy/path.h"
#include "policy/preset.h"
#include "policy/rule_text.h"
#include "json/list.h"

#include <stdlib.h>
#include <string.h>

json_t *entry_make(const json_t *rule, const char *origin)
{
    const char *preset = json_text_at(rule, "preset", NULL);
    return json_pack("{s:o,s:s,s:o,s:s*}", "rule", rule_text(rule), "origin", origin, "expands",
                     preset ? preset_rules(preset) : json_pack("[o]", json_deep_copy(rule)),
                     "preset", preset);
}

static int add_rule(struct grants *set, struct grant grant, struct err *e)
{
    const json_t *rule = grant.rule, *ports = json_object_get(rule, "ports");
    const char *to = json_text_at(rule, "to", NULL);
    if (hosts_parse(slice_str(json_text_at(rule, "host", "")), &grant.hosts, &grant.port, e) < 0 ||
        (to && pin_parse(to, &grant.pin, e) < 0))
        return -1;
    grant.rank = hosts_rank(&grant.hosts);
    grant.pinned = to;
    grant.private = to || json_is_true(json_object_get(rule, "private"));
    grant.identity = json_is_true(json_object_get(rule, "identity"));
    grant.restricts_requests = json_object_get(rule, "methods") || json_object_get(rule, "paths");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        if (set->count == GRANTS_MAX) {
            err_set(e, &ERR_TOO_LARGE, "the rules name more than %d pairs of host and port",
                    GRANTS_MAX);
            return err_remedy(e, "Use wildcards, or fewer ports.");
        }
        if (set->count == set->room) {
            set->room = set->room * 2 + 4;
            set->items = mem_resize(set->items, set->room, sizeof *set->items);
        }
        grant.port = (uint16_t)json_integer_value(json_array_get(ports, i));
        set->items[set->count++] = grant;
    }
    return 0;
}

int grants_add(struct grants *set, const json_t *entries, bool asks, struct err *e)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *rules = json_object_get(entry, "expands");
        struct grant grant = {.text = json_text_at(entry, "rule", "")};
        if (asks)
            grant.standing = GRANT_ASK;
        else if (json_object_get(entry, "secret"))
            grant.standing = GRANT_IMPLIED;
        else if (strcmp(json_text_at(entry, "origin", ""), ORIGIN_FLAG) == 0)
            grant.standing = GRANT_BY_FLAG;
        for (size_t j = 0; j < json_array_size(rules); j++) {
            grant.rule = json_array_get(rules, j);
            if (add_rule(set, grant, e) < 0)
                return -1;
        }
    }
    return 0;
}

int grants_add_one(struct grants *set, json_t *entry, struct err *e)
{
    AUTO_JSON json_t *alone = json_pack("[O]", entry);
    return grants_add(set, alone, false, e);
}

void grants_free(struct grants *set)
{
    free(set->items);
    *set = (struct grants){0};
}

static bool matches(const struct selection *s, const struct grant *grant)
{
    return grant->port == s->port && hosts_contain(&grant->hosts, s->hosts);
}

static bool applies(const struct selection *s, const struct grant *grant)
{
    if (s->stand_in)
        return grant == s->stand_in;
    if (!matches(s, grant) || grant->standing == GRANT_ASK || grant->rank < s->least_rank ||
        (grant->standing == GRANT_IMPLIED) != s->implied)
        return false;
    return !s->ask || grant->rank > s->ask->rank ||
           (grant->rank == s->ask->rank && grant->standing == GRANT_BY_FLAG);
}

const struct grant *selection_next(const struct selection *s, const struct grant *previous)
{
    for (size_t i = previous ? (size_t)(previous - s->set->items) + 1 : 0; i < s->set->count; i++)
        if (applies(s, &s->set->items[i]))
            return &s->set->items[i];
    return NULL;
}

static struct selection select_grants(const struct grants *set, const struct hosts *hosts,
                                      uint16_t port, bool heeds_asks)
{
    struct selection s = {set, hosts, port, .implied = true, .restricts_requests = true};
    for (size_t i = 0; i < set->count; i++) {
        const struct grant *grant = &set->items[i];
        if (!matches(&s, grant) || (grant->standing == GRANT_ASK && !heeds_asks))
            continue;
        s.implied = s.implied && grant->standing == GRANT_IMPLIED;
        if (grant->standing == GRANT_ASK && (!s.ask || grant->rank > s.ask->rank))
            s.ask = grant;
        if (grant->private && grant->rank > s.least_rank)
            s.least_rank = grant->rank;
    }
    for (const struct grant *grant = NULL; (grant = selection_next(&s, grant));) {
        if (!s.narrowest || grant->rank > s.narrowest->rank ||
            (grant->rank == s.narrowest->rank && grant->pinned && !s.pinned))
            s.narrowest = grant;
        if (grant->pinned && !s.pinned)
            s.pinned = grant;
        s.private = s.private || grant->private;
        s.identity = s.identity || grant->identity;
        s.restricts_requests = s.restricts_requests && grant->restricts_requests;
    }
    return s;
}

struct selection grants_select(const struct grants *set, const struct hosts *hosts, uint16_t port)
{
    struct selection s = select_grants(set, hosts, port, true);
    if (!set->lifts_asks || !s.ask || s.narrowest)
        return s;
    struct selection beneath = select_grants(set, hosts, port, false);
    if (!beneath.narrowest) {
        beneath.narrowest = beneath.stand_in = s.ask;
        beneath.restricts_requests = false;
    }
    return beneath;
}

static const struct grant *next_like(const struct selection *s, const struct grant *wanted,
                                     const struct grant *grant)
{
    const json_t *pin = json_object_get(wanted->rule, "to");
    while ((grant = selection_next(s, grant)))
        if (pin ? json_equal(pin, json_object_get(grant->rule, "to")) : !grant->pinned)
            break;
    return grant;
}

/* NULL stands for every method, or every path. */
static bool covers_request(const struct selection *s, const struct grant *wanted,
                           const char *method, const char *pattern)
{
    for (const struct grant *grant = NULL; (grant = next_like(s, wanted, grant));) {
        const json_t *methods = json_object_get(grant->rule, "methods");
        const json_t *paths = json_object_get(grant->rule, "paths");
        if (methods && !(method && list_has_text(methods, method)))
            continue;
        if (!paths || list_has_text(paths, "/**"))
            return true;
        for (size_t i = 0; pattern && i < json_array_size(paths); i++)
            if (path_pattern_contains(list_text(paths, i), pattern))
                return true;
    }
    return false;
}

bool selection_covers(const struct selection *s, const struct grant *wanted)
{
    bool private = false, identity = false, any_protocol = false;
    for (const struct grant *grant = NULL; (grant = next_like(s, wanted, grant));) {
        private = private || grant->private;
        identity = identity || grant->identity;
        any_protocol = any_protocol || !grant->restricts_requests;
    }
    if ((wanted->private && !private) || (wanted->identity && !identity))
        return false;
    if (any_protocol || !wanted->restricts_requests)
        return any_protocol;
    const json_t *methods = json_object_get(wanted->rule, "methods");
    const json_t *paths = json_object_get(wanted->rule, "paths");
    for (size_t i = 0; i < max_u64(json_array_size(methods), 1); i++)
        for (size_t j = 0; j < max_u64(json_array_size(paths), 1); j++)
            if (!covers_request(s, wanted, methods ? list_text(methods, i) : NULL,
                                paths ? list_text(paths, j) : NULL))
                return false;
    return true;
}
