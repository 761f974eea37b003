#include "sample_policy.h"

#include "policy/fork.h"

#define AUTO_FORK(name, parent, ...)                                                               \
    AUTO_JSON json_t *name = forked(parent, (struct given){__VA_ARGS__})
#define assert_no_fork(parent, kind, part, ...)                                                    \
    do {                                                                                           \
        struct err e_ = {0};                                                                       \
        assert_null(try_fork(parent, (struct given){__VA_ARGS__}, &e_));                           \
        assert_error(e_, kind, part);                                                              \
    } while (0)

static const char MIRRORS[] =
    "{pip: {urls: [{url: 'https://m.test', paths: [/py/**], credential: {basic: me}}]}}";

static json_t *try_fork(const json_t *parent, struct given given, struct err *e)
{
    AUTO_JSON json_t *manifest = document_from(given.manifest, DOCUMENT_MANIFEST);
    AUTO_JSON json_t *box = from_yaml(given.box);
    AUTO_JSON json_t *allow = list_from(given.allow);
    AUTO_JSON json_t *secrets = list_from(given.secrets);
    const struct policy_inputs inputs = {
        .manifest = manifest, .box = box, .allow = allow, .secrets = secrets};
    return policy_fork(parent, &inputs, e);
}

static json_t *forked(const json_t *parent, struct given given)
{
    struct err e;
    json_t *revision = try_fork(parent, given, &e);
    if (!revision)
        fail_msg("%s", e.cause);
    return revision;
}

static size_t secret_count(const json_t *revision)
{
    return json_object_size(json_object_get(revision, "secrets"));
}

static void a_plain_fork_has_the_same_revision(void **state)
{
    AUTO_REVISION(parent, .allow = "a.test, '@pip'", .secrets = "T@b.test", .mirrors = MIRRORS);
    AUTO_FORK(child, parent, 0);
    assert_true(json_equal(parent, child));
}

static void it_keeps_only_the_rules_that_it_lists(void **state)
{
    AUTO_REVISION(parent, .allow = "'*.a.test', 'db.test:5432=127.0.0.1:1', '@pip'",
                  .secrets = "T@b.test", .mirrors = MIRRORS);
    AUTO_FORK(some, parent, .allow = "'x.a.test:443', db.test");
    assert_rules(some, "['x.a.test:443', 'db.test:5432=127.0.0.1:1']");
    assert_int_equal(secret_count(some), 0);
    AUTO_FORK(packages, parent, .allow = "'@pip'");
    assert_int_equal(secret_count(packages), 1);
    AUTO_FORK(none, parent, .allow = "");
    assert_rules(none, "[]");
    assert_json(json_object_get(none, "presets"), "[]");

    const char *const wider[] = {"a.test",
                                 "'x.a.test:22'",
                                 "'*.test'",
                                 "'@npm'",
                                 "'@public'",
                                 "m.test",
                                 "b.test, 'b.test:80'",
                                 "'db.test:5432=127.0.0.1:2'",
                                 "{host: x.a.test, private: true}",
                                 "{host: x.a.test, identity: true}"};
    for (size_t i = 0; i < ARRAY_LEN(wider); i++)
        assert_no_fork(parent, ERR_FORBIDDEN, "--allow", .allow = wider[i]);
}

static void restrictions_and_caps_cannot_be_shed(void **state)
{
    AUTO_REVISION(parent, .allow = "{host: '*.a.test', methods: [GET], max_download: 1M}, "
                                   "'in.a.test:443=127.0.0.1:1'");
    assert_no_fork(parent, ERR_FORBIDDEN, "x.a.test", .allow = "x.a.test");
    assert_no_fork(parent, ERR_CONFLICT, "more widely", .allow = "'*.a.test'");
    AUTO_FORK(child, parent, .allow = "{host: x.a.test, methods: [GET]}");
    AUTO_POLICY struct policy *before = loaded(parent), *after = loaded(child);
    assert_verdict(after, ALLOWED, "x.a.test:443 GET /");
    assert_verdict(after, DENIAL_REQUEST, "x.a.test:443 POST /");
    assert_int_equal(route_to(after, "x.a.test:443").cap_count, 1);
    assert_string_equal(route_to(after, "x.a.test:443").caps[0].key,
                        route_to(before, "x.a.test:443").caps[0].key);
}

static void it_keeps_only_the_secrets_that_it_lists(void **state)
{
    AUTO_REVISION(parent, .allow = "a.test, 'p.test:443=127.0.0.1:1'",
                  .secrets = "T@b.test, T@c.test, 'U@*.d.test', V@p.test");
    AUTO_FORK(one, parent, .secrets = "T@b.test, U@x.d.test");
    assert_rules(one, "[a.test, 'p.test:443=127.0.0.1:1', 'b.test:443', 'x.d.test:443']");
    assert_json(json_object_get(one, "secrets"), "{T: {hosts: ['b.test:443'], from: {env: T}}, "
                                                 "U: {hosts: ['x.d.test:443'], from: {env: U}}}");
    AUTO_FORK(pinned, parent, .allow = "", .secrets = "V");
    assert_rules(pinned, "['p.test:443=127.0.0.1:1']");
    const char *const wider[] = {"W@b.test", "T@a.test", "'T@b.test:80'", "'U@*.test'"};
    for (size_t i = 0; i < ARRAY_LEN(wider); i++)
        assert_no_fork(parent, ERR_FORBIDDEN, "--secret", .secrets = wider[i]);
}

static void the_ceiling_is_the_one_of_today(void **state)
{
    static const char manifest[] =
        "{version: 1, ceiling: {limits: {memory: 1G}, network: {allow: [a.test]}}}";
    AUTO_REVISION(parent, .allow = "a.test, b.test");
    assert_no_fork(parent, ERR_FORBIDDEN, "b.test", .manifest = manifest);
    assert_no_fork(parent, ERR_FORBIDDEN, "memory", .manifest = manifest, .allow = "a.test",
                   .box = "{limits: {memory: 2G}}");
    assert_no_fork(parent, ERR_FORBIDDEN, "root", .manifest = manifest, .allow = "a.test",
                   .box = "{root: true}");
    AUTO_FORK(child, parent, .manifest = manifest, .allow = "a.test",
              .box = "{limits: {memory: 1G}}");
    assert_rules(child, "[a.test]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_fork_has_the_same_revision),
        cmocka_unit_test(it_keeps_only_the_rules_that_it_lists),
        cmocka_unit_test(restrictions_and_caps_cannot_be_shed),
        cmocka_unit_test(it_keeps_only_the_secrets_that_it_lists),
        cmocka_unit_test(the_ceiling_is_the_one_of_today),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
