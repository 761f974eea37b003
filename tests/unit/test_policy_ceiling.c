#include "sample_policy.h"

#include "policy/box_settings.h"

#define WITHIN(rules) "ceiling: {network: {allow: [" rules "]}}"
#define assert_above(...) assert_refused(ERR_FORBIDDEN, "ceiling does not allow", __VA_ARGS__)
#define assert_box(yaml, ...)                                                                      \
    do {                                                                                           \
        AUTO_REVISION(revision_, __VA_ARGS__);                                                     \
        assert_json(json_object_get(revision_, "box"), yaml);                                      \
    } while (0)

static void a_profile_adds_to_those_it_extends(void **state)
{
    AUTO_REVISION(revision, .allow = "c.test", .box = "{limits: {pids: 9, disk: null}}",
                  .manifest = "profiles: {base: {extends: default, root: true, risk: low, "
                              "limits: {cpus: 1, memory: 1G}, network: {allow: [a.test]}}}",
                  .file = "profiles: {mine: {extends: base, limits: {cpus: 3, pids: 5}, "
                          "network: {allow: [b.test]}}}");
    assert_rules(revision, "[a.test, b.test, c.test]");
    assert_json(json_object_get(revision, "box"),
                "{root: true, limits: {cpus: 3, memory: 1G, pids: 9}}");
    assert_string_equal(json_text_at(revision, "profile", ""), "mine");
    assert_string_equal(json_text_at(revision, "risk", ""), "low");
    assert_string_equal(
        json_text_at(json_array_get(json_object_get(revision, "rules"), 0), "origin", ""),
        "profile base");
}

static void a_profile_is_never_guessed(void **state)
{
    static const char two[] = "profiles: {reviewer: {}, builder: {}}";
    assert_compiles(.file = two, .profile = "builder");
    assert_compiles(.file = "profiles: {default: {extends: default}, other: {}}");
    assert_refused(ERR_INVALID, "several profiles", .file = two);
    assert_refused(ERR_INVALID, "no profile 'reveiwer'", .file = two, .profile = "reveiwer");
    assert_refused(ERR_INVALID, "no profile 'f'", .manifest = "profiles: {m: {extends: f}}",
                   .file = "profiles: {f: {}}", .profile = "m");
}

static void extends_has_no_cycle_and_a_limit(void **state)
{
    assert_refused(ERR_INVALID, "extends itself", .file = "profiles: {a: {extends: a}}");
    assert_refused(ERR_INVALID, "extends itself", .profile = "a",
                   .file = "profiles: {a: {extends: b}, b: {extends: c}, c: {extends: b}}");
    AUTO_BUF struct buf file = {.max = KIB(1)};
    buf_printf(&file, "profiles:\n  p1:\n");
    for (int i = 2; i <= 17; i++)
        buf_printf(&file, "  p%d: {extends: p%d}\n", i, i - 1);
    assert_compiles(.file = buf_str(&file), .profile = "p16");
    assert_refused(ERR_INVALID, "more than 16", .file = buf_str(&file), .profile = "p17");
}

static void a_policy_compiles_for_either_backend(void **state)
{
    assert_compiles(.manifest = "{backend: local, ceiling: {tools: {a.b: allow}}}");
    assert_compiles(
            .manifest =
                "backend: kubernetes\nkubernetes: {namespace: a, image: b, runtime_image: c}");
}

static void an_emulated_microvm_counts_as_a_container(void **state)
{
    AUTO_JSON json_t *manifest =
        document_from("{risk: {medium: gvisor, high: microvm}}", DOCUMENT_MANIFEST);
    struct err e = {0};
    assert_int_equal(box_settings_check_tier(manifest, "low", "microvm", true, &e), 0);
    assert_int_equal(box_settings_check_tier(manifest, "high", "microvm", false, &e), 0);
    assert_int_equal(box_settings_check_tier(manifest, "medium", "microvm", true, &e), -1);
    assert_error(e, ERR_FORBIDDEN, "at least gvisor isolation for risk medium, not an emulated");
    assert_int_equal(box_settings_check_tier(manifest, "high", "gvisor", false, &e), -1);
    assert_error(e, ERR_FORBIDDEN, "at least microvm");
}

static void risk_sets_the_least_tier_and_cannot_be_lowered(void **state)
{
    static const char manifest[] = "{risk: {low: container, medium: gvisor}, "
                                   "profiles: {calm: {risk: low}, wild: {risk: high}}}";
    assert_box("{limits: {}}", .manifest = manifest, .profile = "calm");
    assert_box("{isolation: gvisor, limits: {}}", .manifest = manifest, .profile = "wild");
    assert_compiles(.manifest = manifest, .profile = "wild", .box = "{isolation: microvm}");
    assert_refused(ERR_FORBIDDEN, "at least gvisor isolation for risk high", .manifest = manifest,
                   .profile = "wild", .box = "{isolation: container}");
    assert_box("{isolation: strongest, limits: {}}", .manifest = manifest, .profile = "wild",
               .box = "{isolation: strongest}");
    assert_compiles(.manifest = manifest, .file = "profiles: {p: {extends: calm, risk: high}}");
    assert_refused(ERR_FORBIDDEN, "cannot lower", .manifest = manifest,
                   .file = "profiles: {p: {extends: wild, risk: low}}");
    assert_refused(ERR_FORBIDDEN, "already has a profile", .manifest = manifest,
                   .file = "profiles: {wild: {risk: low}}");
    assert_box("{isolation: microvm, limits: {}}", .file = "profiles: {p: {risk: low}}",
               .manifest = "{risk: {high: microvm}, ceiling: {risk: high}}");
}

static void a_default_limit_is_lowered_and_an_explicit_one_refused(void **state)
{
    static const char manifest[] = "ceiling: {limits: {memory: 1G, cpus: 8, disk: 1G, ttl: 2h}}";
    assert_box("{limits: {memory: 1G, disk: 1G}}", .manifest = manifest);
    assert_box("{limits: {memory: 1G, disk_in_memory: true}}", .manifest = manifest,
               .box = "{limits: {disk_in_memory: true}}");
    assert_box("{limits: {memory: 1G, disk: 1G, ttl: 2h}}", .manifest = manifest,
               .default_ttl_seconds = 86400);
    assert_box("{limits: {ttl: 86400}}", .default_ttl_seconds = 86400);
    assert_box("{limits: {ttl: 5m}}", .default_ttl_seconds = 86400,
               .file = "profiles: {p: {limits: {ttl: 5m}}}");
    assert_compiles(.manifest = manifest, .box = "{limits: {memory: 1024M, cpus: 8, ttl: 7200}}");
    assert_above(.manifest = manifest, .box = "{limits: {memory: 1073741825}}");
    assert_above(.manifest = manifest, .box = "{limits: {cpus: 8.01}}");
    assert_above(.manifest = manifest, .file = "profiles: {p: {limits: {ttl: 121m}}}");
    assert_refused(ERR_INVALID, "memory", .manifest = manifest, .box = "{limits: {memory: lots}}");
    AUTO_JSON json_t *parsed = document_from(manifest, DOCUMENT_MANIFEST);
    assert_int_equal(policy_longest_ttl(parsed), 7200000);
    assert_int_equal(policy_longest_ttl(NULL), INT64_MAX);
}

static void a_ceiling_grants_only_what_it_names(void **state)
{
    static const char *const empty[] = {"ceiling:", "ceiling: {}", "ceiling: {network: null}",
                                        "ceiling: {network: {allow: null}}",
                                        "ceiling: {network: {allow: []}}"};
    for (size_t i = 0; i < ARRAY_LEN(empty); i++) {
        assert_compiles(.manifest = empty[i], .box = "{root: false}");
        assert_above(.manifest = empty[i], .allow = "a.test");
        assert_above(.manifest = empty[i], .secrets = "T@a.test");
        assert_above(.manifest = empty[i], .box = "{root: true}");
    }
    assert_compiles(.manifest = "version: 1", .allow = "a.test", .box = "{root: true}");
    assert_compiles(.manifest = "ceiling: {root: true, image: a}", .box = "{root: true, image: a}");
    assert_above(.manifest = "ceiling: {image: a}", .box = "{image: b}");
}

static void a_rule_must_fit_inside_the_ceilings(void **state)
{
    /* The ceiling, a rule within it, and one above. */
    static const char *const rows[][3] = {
        {"'*.corp.test'", "'*.a.corp.test', b.corp.test", "corp.test"},
        {"'*.corp.test'", "'*.corp.test'", "'*.test'"},
        {"a.test", "'a.test:443'", "'a.test:22'"},
        {"a.test", "a.test", "'*.a.test'"},
        {"'*.test'", "a.test", "'@public'"},
        {"'@public'", "'@github', 192.0.2.1", "{host: a.test, private: true}"},
        {"'@github'", "'@github:a/b'", "'@openai'"},
        {"'@github:a/b'", "'@github:a/b'", "'@github:a/c'"},
        {"{host: a, private: true}", "a, {host: a, private: true}", "'a:443=10.0.0.1:443'"},
        {"'a:1=10.0.0.1:1'", "'a:1=10.0.0.1:1'", "'a:1=10.0.0.1:2'"},
        {"'a:1=10.0.0.1:1', 'a:1'", "'a:1=10.0.0.1:1', 'a:1'", "{host: a, port: 1, private: true}"},
        {"'a:1=10.0.0.1:1', 'a:1=10.0.0.2:1'", "'a:1=10.0.0.2:1'", "'a:1=10.0.0.3:1'"},
        {"'a:1=box:db:1'", "'a:1=box:db:1'", "'a:1'"},
        {"a, {host: b, identity: true}", "{host: b, identity: true}", "{host: a, identity: true}"},
        {"{host: a, methods: [GET]}", "{host: a, methods: [GET], paths: [/x]}", "a"},
        {"{host: a, methods: [GET]}, {host: a, methods: [PUT]}", "{host: a, methods: [PUT, GET]}",
         "{host: a, methods: [GET, POST]}"},
        {"{host: a, paths: [/r/**]}", "{host: a, paths: [/r/*/x/**]}", "{host: a, methods: [GET]}"},
        {"{host: a, paths: [/r/*]}", "{host: a, paths: [/r/a*b]}", "{host: a, paths: [/r/**]}"},
        {"{host: a, paths: [/%2A]}", "{host: a, paths: [/%2a]}", "{host: a, paths: [/*]}"},
        {"{host: a, max_upload: 1M}", "{host: a, max_upload: 1M}", "{host: a, max_upload: 2M}"},
        {"'*.test', {host: db.test, private: true, methods: [GET]}",
         "'*.test', {host: db.test, private: true, methods: [GET]}",
         "db.test, {host: db.test, private: true, methods: [GET]}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *manifest = mem_format(WITHIN("%s"), rows[i][0]);
        assert_compiles(.manifest = manifest, .allow = rows[i][1]);
        assert_above(.manifest = manifest, .allow = rows[i][2]);
    }
}

static void a_mirror_is_no_way_round_the_ceiling(void **state)
{
    static const char manifest[] = WITHIN("'@pip', '*.corp.test'");
    static const char mirrors[] = "{pip: {urls: [{url: 'https://m.corp.test'}]}, "
                                  "npm: {urls: [{url: 'https://m.corp.test'}]}}";
    assert_compiles(.manifest = manifest, .mirrors = mirrors, .allow = "'@pip', '*.corp.test'");
    assert_above(.manifest = manifest, .mirrors = mirrors, .allow = "'@npm'");
    assert_above(.manifest = manifest, .mirrors = mirrors, .allow = "'@pip', m.corp.test");
    assert_above(.manifest = "ceiling: {network: {allow: ['@pip'], ask: [m.corp.test]}}",
                 .mirrors = mirrors, .allow = "'@pip'");
    AUTO_REVISION(first, .manifest = manifest, .allow = "m.corp.test");
    struct err e;
    assert_null(attempt(
        first, (struct given){.manifest = manifest, .mirrors = mirrors, .allow = "'@pip'"}, &e));
    assert_error(e, ERR_FORBIDDEN, "m.corp.test");
}

static void the_ceilings_caps_and_asks_bind_every_rule_beneath_them(void **state)
{
    static const char manifest[] = "ceiling: {network: {max_download: 1G, ask: [x.test], "
                                   "allow: [{host: '*.test', max_upload: 1M}]}}";
    AUTO_POLICY struct policy *policy =
        policy_of((struct given){.manifest = manifest, .allow = "a.test, b.test"});
    struct route_grant a = route_to(policy, "a.test:443"), b = route_to(policy, "b.test:80");
    assert_true(a.cap_count == 2 && a.caps[0].download == GIB(1) && a.caps[1].upload == MIB(1));
    assert_string_equal(a.caps[1].key, b.caps[1].key);
    assert_above(.manifest = manifest, .file = "profiles: {p: {network: {max_download: 2G}}}");
    assert_above(.manifest = manifest, .allow = "x.test");
    AUTO_POLICY struct policy *wide =
        policy_of((struct given){.manifest = manifest, .allow = "'*.test'"});
    assert_verdict(wide, ALLOWED, "y.test:443");
    assert_verdict(wide, DENIAL_APPROVAL, "x.test:443");
}

static void a_ceiling_that_lists_secrets_allows_only_those(void **state)
{
    static const char manifest[] =
        "ceiling: {network: {allow: ['*.test']}, secrets: {"
        "T: {hosts: ['*.a.test']}, S: {hosts: [b.test], from: {store: S}}}}";
    assert_compiles(.manifest = WITHIN("a.test"), .secrets = "ANY@a.test");
    assert_above(.manifest = "ceiling: {network: {allow: [a.test]}, secrets: }",
                 .secrets = "T@a.test");
    assert_compiles(.manifest = manifest, .secrets = "T@x.a.test",
                    .file = "profiles: {p: {secrets: {S: {hosts: [b.test], from: {store: S}}}}}");
    assert_above(.manifest = manifest, .secrets = "U@x.a.test");
    assert_above(.manifest = manifest, .secrets = "T@b.test");
    assert_above(.manifest = manifest, .secrets = "'T@x.a.test:80'");
    assert_above(.manifest = manifest, .secrets = "S@b.test");
    assert_above(
            .manifest = manifest,
            .file =
                "profiles: {p: {secrets: {T: {hosts: [x.a.test], foreign_credentials: true}}}}");
}

static void rules_are_limited_in_number(void **state)
{
    AUTO_BUF struct buf rules = {.max = KIB(64)};
    for (int i = 0; i < POLICY_MAX_RULES; i++)
        buf_printf(&rules, "h%d.test,", i);
    assert_compiles(.allow = buf_str(&rules));
    assert_refused(ERR_TOO_LARGE, "at most 1024 rules", .allow = buf_str(&rules),
                   .secrets = "T@one.more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_adds_to_those_it_extends),
        cmocka_unit_test(a_profile_is_never_guessed),
        cmocka_unit_test(extends_has_no_cycle_and_a_limit),
        cmocka_unit_test(a_policy_compiles_for_either_backend),
        cmocka_unit_test(risk_sets_the_least_tier_and_cannot_be_lowered),
        cmocka_unit_test(an_emulated_microvm_counts_as_a_container),
        cmocka_unit_test(a_default_limit_is_lowered_and_an_explicit_one_refused),
        cmocka_unit_test(a_ceiling_grants_only_what_it_names),
        cmocka_unit_test(a_rule_must_fit_inside_the_ceilings),
        cmocka_unit_test(a_mirror_is_no_way_round_the_ceiling),
        cmocka_unit_test(the_ceilings_caps_and_asks_bind_every_rule_beneath_them),
        cmocka_unit_test(a_ceiling_that_lists_secrets_allows_only_those),
        cmocka_unit_test(rules_are_limited_in_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
