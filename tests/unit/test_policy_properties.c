/* Seeded random policies, each asked every question of a small world. */
#include "sample_policy.h"

#include "policy/fork.h"

enum { POLICIES = 400, MOST_RULES = 5 };

static const char *const PATTERNS[] = {"a.test", "x.a.test", "*.a.test", "*.test", "b.test"};
static const char *const HOSTS[] = {"a.test", "x.a.test", "y.a.test",
                                    "b.test", "c.test",   "d.other"};
static const uint16_t PORTS[] = {22, 80, 443};
static const char *const METHODS[] = {"GET", "POST"}, *const PATHS[] = {"/", "/a/b", "/a/c", "/z"};

static unsigned dice;
#define PICK(list) (list)[(size_t)rand_r(&dice) % ARRAY_LEN(list)]

static char *random_rules(void)
{
    static const char *const ports[] = {"", "", ", port: 443", ", port: 22"};
    static const char *const requests[] = {"", "", ", methods: [GET]", ", paths: [/a/**]",
                                           ", methods: [POST], paths: [/a/b]"};
    static const char *const extras[] = {
        "", "", "", ", private: true", ", max_upload: 1K", ", max_upload: 1M"};
    static const char *const plain[] = {"'@public'", "'x.a.test:443=127.0.0.1:1'"};
    AUTO_BUF struct buf text = {.max = KIB(4)};
    for (int left = 1 + rand_r(&dice) % MOST_RULES; left; left--) {
        if (rand_r(&dice) % 6 == 0) {
            buf_printf(&text, "%s", PICK(plain));
        } else {
            buf_printf(&text, "{host: '%s'", PICK(PATTERNS));
            buf_printf(&text, "%s", PICK(ports));
            buf_printf(&text, "%s", PICK(requests));
            buf_printf(&text, "%s}", PICK(extras));
        }
        buf_printf(&text, left > 1 ? ", " : "");
    }
    return mem_strdup(buf_str(&text));
}

static uint64_t upload_cap(const struct route_grant *route)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < route->cap_count; i++)
        least = min_u64(least, route->caps[i].upload);
    return least;
}

/* What `after` has at this place and `before` has not, or NULL. */
static const char *gain_at(const struct policy *before, const struct policy *after, struct place p)
{
    struct route_grant was, now;
    struct denial denial;
    if (!policy_connect(after, &p.host, p.port, &now, &denial))
        return NULL;
    if (!policy_connect(before, &p.host, p.port, &was, &denial))
        return "a connection";
    if (now.private > was.private)
        return "private addresses";
    if (now.restricts_requests < was.restricts_requests)
        return "other protocols than HTTP";
    if (upload_cap(&now) > upload_cap(&was))
        return "larger uploads";
    for (size_t i = 0; i < ARRAY_LEN(METHODS) * ARRAY_LEN(PATHS); i++) {
        struct slice method = slice_str(METHODS[i % ARRAY_LEN(METHODS)]);
        struct slice path = slice_str(PATHS[i / ARRAY_LEN(METHODS)]);
        if (policy_request(after, &p.host, p.port, method, path, &denial) &&
            !policy_request(before, &p.host, p.port, method, path, &denial))
            return "a request";
    }
    return NULL;
}

static void assert_no_gain(const json_t *wide, const json_t *narrow)
{
    AUTO_POLICY struct policy *before = loaded(wide);
    AUTO_POLICY struct policy *after = loaded(narrow);
    for (size_t i = 0; i < ARRAY_LEN(HOSTS) * ARRAY_LEN(PORTS); i++) {
        struct place p = place_of(HOSTS[i / ARRAY_LEN(PORTS)]);
        p.port = PORTS[i % ARRAY_LEN(PORTS)];
        const char *gain = gain_at(before, after, p);
        if (gain)
            fail_msg("from %s to %s gains %s at %s:%u", json_dumps(rules_of(wide), 0),
                     json_dumps(rules_of(narrow), 0), gain, HOSTS[i / ARRAY_LEN(PORTS)], p.port);
    }
}

/* NULL if it is refused, which is no gain either. */
typedef json_t *narrowing(const json_t *revision);

static void check_narrowing(narrowing *narrow)
{
    size_t tried = 0;
    for (unsigned seed = 1; seed <= POLICIES * (getenv("HUTCH_TEST_FULL") ? 50 : 1); seed++) {
        dice = seed;
        AUTO_FREE char *rules = random_rules();
        AUTO_JSON json_t *first = attempt(NULL, (struct given){.allow = rules}, &(struct err){0});
        AUTO_JSON json_t *second = first ? narrow(first) : NULL;
        AUTO_JSON json_t *third = second ? narrow(second) : NULL;
        if (second)
            assert_no_gain(first, second);
        if (third)
            assert_no_gain(second, third);
        tried += second != NULL;
    }
    assert_true(tried > POLICIES / 10);
}

static json_t *some_rules_of(const json_t *revision)
{
    json_t *rules = rules_of(revision);
    for (size_t i = json_array_size(rules); i-- > 0;)
        if (rand_r(&dice) % 2)
            json_array_remove(rules, i);
    return rules;
}

static json_t *revoke_some(const json_t *revision)
{
    AUTO_JSON json_t *rules = some_rules_of(revision);
    return json_array_size(rules) ? policy_narrow(revision, rules, NULL, &(struct err){0}) : NULL;
}

static json_t *keep_some(const json_t *revision)
{
    AUTO_JSON json_t *rules = some_rules_of(revision);
    return policy_fork(revision, &(struct policy_inputs){.allow = rules}, &(struct err){0});
}

static json_t *ask_for_any(const json_t *revision)
{
    AUTO_FREE char *text = random_rules();
    AUTO_JSON json_t *rules = list_from(text);
    while (json_array_size(rules) > 1 + (size_t)rand_r(&dice) % 2)
        json_array_remove(rules, 0);
    return rand_r(&dice) % 2
               ? policy_keep_for_key(revision, rules, &(struct err){0})
               : policy_fork(revision, &(struct policy_inputs){.allow = rules}, &(struct err){0});
}

static void a_revoke_never_allows_more(void **state)
{
    check_narrowing(revoke_some);
}

static void a_fork_that_keeps_some_rules_never_gets_more(void **state)
{
    check_narrowing(keep_some);
}

static void a_fork_or_a_key_never_gets_more_by_asking(void **state)
{
    check_narrowing(ask_for_any);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_revoke_never_allows_more),
        cmocka_unit_test(a_fork_that_keeps_some_rules_never_gets_more),
        cmocka_unit_test(a_fork_or_a_key_never_gets_more_by_asking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
