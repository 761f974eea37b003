/* The input is a manifest, then optionally a NUL and a request's target. Whatever parses is
 * checked, compiled and asked about its own hosts: a rule reads back as itself, a revision loads, a
 * grant that is offered works, and the ceiling allows whatever the box may do. */
#include "fuzz.h"

#include "policy/document.h"
#include "policy/loaded.h"
#include "policy/review.h"
#include "policy/rule.h"
#include "policy/rule_text.h"
#include "wire/door.h"

static const char MIRRORS[] = "{\"pip\": {\"urls\": [{\"url\": \"https://m.test\", "
                              "\"paths\": [\"/a/**\"], \"credential\": \"bearer\"}]}}";

static struct policy *allowing(const json_t *rules)
{
    struct err e;
    AUTO_JSON json_t *revision = policy_compile(&(struct policy_inputs){.allow = rules}, &e);
    return revision ? policy_load(revision, &e) : NULL;
}

static bool may_put(const struct policy *policy, const struct host_name *host, uint16_t port,
                    struct slice target, struct denial *denial)
{
    return policy_request(policy, host, port, slice_str("PUT"), target, denial);
}

static void check_denial(const struct denial *denial, struct slice target)
{
    AUTO_JSON json_t *packed = denial_pack(denial);
    AUTO_BUF struct buf written = {.max = DOOR_MAX_DENIAL};
    struct denial back, ignored;
    json_write(&written, packed);
    bool was_read = denial_read(packed, &back);
    assert(!written.overflowed && was_read);
    AUTO_JSON json_t *denials = json_pack("[o]", denial_describe(&back));
    AUTO_JSON json_t *advice = policy_suggest(denials);
    const json_t *rules = json_object_get(advice, "allow");
    AUTO_POLICY struct policy *fixed = allowing(rules);
    bool is_whole = strlen(back.path) < sizeof back.path - 1 && !memchr(target.ptr, 0, target.len);
    assert(fixed);
    assert(!json_array_size(rules) || !is_whole ||
           may_put(fixed, &back.host, back.port, target, &ignored));
}

static void ask(const struct policy *policy, const struct policy *ceiling,
                const struct grant *grant, struct slice target)
{
    const struct host_name *host = &grant->hosts.name;
    uint16_t ports[POLICY_MAX_PORTS];
    struct route_grant route;
    struct denial denial;
    if (grant->hosts.kind == HOSTS_PUBLIC)
        return;
    bool connects = policy_connect(policy, host, grant->port, &route, &denial);
    assert(!connects || policy_lookup(policy, host, ports, &denial) > 0);
    assert(connects != policy_breaks_connection(policy, policy, host, grant->port));
    if (!may_put(policy, host, grant->port, target, &denial))
        check_denial(&denial, target);
    else if (ceiling && route.private && grant->hosts.kind == HOSTS_ONE && grant->private)
        assert(may_put(ceiling, host, grant->port, target, &denial));
}

static void check_spelling(const json_t *revision)
{
    size_t i;
    const json_t *entry;
    json_array_foreach (json_object_get(revision, "rules"), i, entry) {
        struct err e;
        const json_t *text = json_object_get(entry, "rule");
        AUTO_JSON json_t *rule = rule_read(text, &e);
        assert(rule && !strpbrk(json_string_value(text), "'\n"));
        AUTO_JSON json_t *again = rule_text(rule);
        assert(json_equal(text, again));
        AUTO_JSON json_t *alone = json_pack("[O]", text);
        json_decref(policy_narrow(revision, alone, NULL, &e));
    }
}

static void try_profile(const struct policy_inputs *inputs, struct slice target)
{
    struct err e;
    AUTO_JSON json_t *revision = policy_compile(inputs, &e);
    if (!revision)
        return;
    const json_t *network =
        json_object_get(json_object_get(inputs->manifest, "ceiling"), "network");
    AUTO_POLICY struct policy *policy = policy_load(revision, &e);
    AUTO_POLICY struct policy *ceiling =
        network ? allowing(json_object_get(network, "allow")) : NULL;
    assert(policy);
    json_decref(policy_describe_for_box(policy));
    check_spelling(revision);
    for (size_t i = 0; i < policy->grants.count; i++)
        ask(policy, ceiling, &policy->grants.items[i], target);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice target = slice_of(data, size), text;
    struct err e;
    slice_split(&target, '\0', &text);
    AUTO_JSON json_t *manifest = policy_parse(text, "m", DOCUMENT_MANIFEST, &e);
    if (!manifest) {
        assert(strncmp(e.cause, "m:", 2) == 0 && e.remedy[0]);
        return 0;
    }
    json_decref(policy_check(manifest, NULL, &e));
    AUTO_JSON json_t *mirrors = json_parse(slice_str(MIRRORS), &e);
    struct policy_inputs inputs = {.manifest = manifest, .mirrors = mirrors};
    const json_t *profile;
    json_object_foreach (json_object_get(manifest, "profiles"), inputs.profile, profile)
        try_profile(&inputs, target);
    return 0;
}
