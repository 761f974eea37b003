#include "sample_policy.h"

static const char MIRRORS[] =
    "{pip: {urls: [{url: 'https://m.test', paths: [/py/**], credential: {basic: me}}]}, "
    "npm: {urls: [{url: 'https://m.test', paths: [/py/**]}]}}";

static size_t secrets_for(const struct policy *policy, const char *where,
                          const struct secret_binding *out[POLICY_MAX_SECRETS])
{
    struct place p = place_of(where);
    return policy_secrets(policy, &p.host, p.port, out);
}

static json_t *narrowed(const json_t *revision, const char *rules, const char *secrets,
                        struct err *e)
{
    AUTO_JSON json_t *rule_list = list_from(rules);
    AUTO_JSON json_t *secret_list = list_from(secrets);
    return policy_narrow(revision, rule_list, secret_list, e);
}

static void a_secret_is_bound_to_host_and_port_and_implies_that_rule(void **state)
{
    AUTO_REVISION(revision, .allow = "b.test",
                  .secrets = "T@A.test., 'T@b.test', 'U@*.c.test:8443'");
    AUTO_POLICY struct policy *policy = loaded(revision);
    const struct secret_binding *found[POLICY_MAX_SECRETS];
    assert_rules(revision, "[b.test, 'a.test:443', '*.c.test:8443']");
    assert_json(json_object_get(json_object_get(revision, "secrets"), "T"),
                "{hosts: ['a.test:443', 'b.test:443'], from: {env: T}}");
    assert_int_equal(secrets_for(policy, "x.c.test:8443", found), 1);
    assert_string_equal(found[0]->name, "U");
    assert_true(found[0]->position == SECRET_SWAPPED && !found[0]->allows_foreign_credentials &&
                !found[0]->allows_plain_http);
    assert_true(route_to(policy, "b.test:443").has_secret);
    assert_false(route_to(policy, "b.test:80").has_secret);
    assert_verdict(policy, DENIAL_PORT, "a.test:80");
}

static void a_secret_widens_no_rule(void **state)
{
    AUTO_POLICY struct policy *policy = policy_of(
        (struct given){.allow = "{host: a.test, methods: [GET]}, {host: '*.b.test', paths: [/x]}",
                       .secrets = "T@a.test, T@x.b.test, 'T@*.test'"});
    assert_verdict(policy, ALLOWED, "a.test:443 GET /", "x.b.test:443 GET /x", "c.test:443 PUT /");
    assert_verdict(policy, DENIAL_REQUEST, "a.test:443 POST /", "x.b.test:443 GET /y");
}

static void a_secret_needs_a_fit_name_and_place(void **state)
{
    assert_compiles(.secrets = "'T@localhost:1'",
                    .allow = "{host: localhost, port: 1, private: true}");
    assert_refused(ERR_INVALID, "private and has no rule", .secrets = "'T@localhost:1'");
    assert_refused(ERR_INVALID, "private and has no rule", .secrets = "T@10.0.0.1",
                   .allow = "'@public'");
    assert_refused(ERR_INVALID, "@public", .secrets = "T@@public");
    assert_refused(ERR_INVALID, "cannot be granted", .secrets = "T@169.254.169.254");
    assert_refused(ERR_INVALID, "needs the host", .secrets = "T");
    assert_refused(ERR_INVALID, "variable's name", .secrets = "12");
    struct err e;
    assert_null(attempt(NULL, (struct given){.secrets = "T=hunter2@a.test"}, &e));
    assert_false(strstr(e.cause, "hunter2") || strstr(e.remedy, "hunter2"));
    assert_refused(ERR_INVALID, "same place",
                   .file = "profiles: {p: {secrets: {A: {hosts: [a.test], as: bearer}, "
                           "B: {hosts: ['*.test'], as: {basic: me}}}}}");
    assert_null(strstr(policy_placeholder("TOKEN_2").text, policy_placeholder("TOKEN").text));
}

static void positions_and_sources_reach_the_revision(void **state)
{
    AUTO_REVISION(revision, .file = "profiles: {p: {secrets: {"
                                    "A: {hosts: [a], as: bearer, from: {command: [x], ttl: 1.5}},"
                                    "B: {hosts: [a], as: {header: K, prefix: 'k '}},"
                                    "C: {hosts: [a], as: {query: q}, foreign_credentials: true},"
                                    "D: {hosts: [b], as: {postgres: {user: u, database: d}}}}}}");
    AUTO_POLICY struct policy *policy = loaded(revision);
    const struct secret_binding *s[POLICY_MAX_SECRETS];
    assert_json(json_object_get(json_object_get(json_object_get(revision, "secrets"), "A"), "from"),
                "{command: [x], ttl: 2}");
    assert_int_equal(secrets_for(policy, "a:443", s), 3);
    assert_true(s[0]->position == SECRET_HEADER && s[1]->position == SECRET_HEADER);
    assert_string_equal(s[0]->key, "Authorization");
    assert_string_equal(s[0]->prefix, "Bearer ");
    assert_string_equal(s[1]->prefix, "k ");
    assert_true(s[2]->position == SECRET_QUERY && s[2]->allows_foreign_credentials);
    assert_int_equal(secrets_for(policy, "b:5432", s), 1);
    assert_int_equal(s[0]->position, SECRET_POSTGRES);
    assert_string_equal(s[0]->database, "d");
}

static void a_mirrors_credential_goes_only_into_its_downloads(void **state)
{
    AUTO_POLICY struct policy *policy =
        policy_of((struct given){.allow = "'@pip', m.test", .mirrors = MIRRORS});
    const struct secret_binding *s[POLICY_MAX_SECRETS];
    assert_int_equal(secrets_for(policy, "m.test:443", s), 1);
    assert_true(s[0]->position == SECRET_BASIC && !s[0]->allows_plain_http);
    assert_true(policy_secret_applies(s[0], slice_str("GET"), slice_str("/py/a")));
    assert_false(policy_secret_applies(s[0], slice_str("POST"), slice_str("/py/a")));
    assert_false(policy_secret_applies(s[0], slice_str("GET"), slice_str("/py/../admin")));
}

#define WITH_LOGIN(url) "{pip: {urls: [{url: '" url "', credential: bearer}]}}"

static void a_mirrors_credential_goes_over_plain_http_only_to_loopback(void **state)
{
    static const char local[] = WITH_LOGIN("http://localhost:81");
    assert_compiles(.allow = "'@pip'", .mirrors = local);
    assert_compiles(.allow = "'@pip', 'localhost:81=127.0.0.2:82'", .mirrors = local);
    assert_compiles(.allow = "'@pip'", .mirrors = "{pip: {urls: [{url: 'http://m.test'}]}}");
    assert_refused(ERR_INVALID, "no TLS", .allow = "'@pip'",
                   .mirrors = WITH_LOGIN("http://m.test"));
    assert_refused(ERR_INVALID, "no TLS", .allow = "'@pip'",
                   .mirrors = WITH_LOGIN("http://10.0.0.1"));
    assert_refused(ERR_INVALID, "no TLS", .allow = "'@pip', 'localhost:81=10.0.0.1:81'",
                   .mirrors = local);
    assert_refused(ERR_INVALID, "no TLS", .allow = "'@pip', 'localhost:81=box:other:81'",
                   .mirrors = local);
}

static void a_box_is_told_of_no_address_and_no_source(void **state)
{
    AUTO_POLICY struct policy *policy = policy_of((struct given){
        .allow = "'a.test:443=10.9.8.7:1', '@pip'",
        .mirrors = MIRRORS,
        .file = "profiles: {p: {secrets: {T: {hosts: [a.test], from: {file: /key}}}}}"});
    AUTO_JSON json_t *told = policy_describe_for_box(policy);
    assert_json(told, "{profile: p, allow: ['a.test:443', '@pip'], secrets: [{name: T, "
                      "placeholder: hutch-secret-T-placeholder, hosts: ['a.test:443']}]}");
}

static void what_is_allowed_later_can_be_revoked_exactly(void **state)
{
    struct err e;
    AUTO_REVISION(first, .allow = "a.test", .secrets = "T@s.test");
    AUTO_JSON json_t *wider = attempt(
        first,
        (struct given){.allow = "A.test, '@pip', {host: b, methods: [GET]}, 'c:1=10.0.0.1:1'",
                       .secrets = "T@t.test, U@u.test",
                       .mirrors = MIRRORS},
        &e);
    assert_int_equal(json_array_size(json_object_get(wider, "rules")), 7);
    assert_int_equal(json_object_size(json_object_get(wider, "secrets")), 3);
    AUTO_JSON json_t *back =
        narrowed(wider, "'@pip', '{methods: [GET], host: B}', c", "T@t.test, U", &e);
    assert_true(json_equal(back, first));
}

static void revoking_a_host_cuts_every_rule_for_it(void **state)
{
    struct err e;
    AUTO_REVISION(first, .allow = "a.test, 'a.test:22', {host: a.test, methods: [GET]}, b.test, "
                                  "{host: localhost, port: 1, private: true}");
    AUTO_JSON json_t *no_port = narrowed(first, "'a.test:80', 'localhost:1'", NULL, &e);
    assert_rules(no_port, "['a.test:443', 'a.test:22', "
                          "'{host: a.test, port: 443, methods: [GET]}', b.test]");
    AUTO_JSON json_t *no_host = narrowed(no_port, "A.test.", NULL, &e);
    assert_rules(no_host, "[b.test]");
}

static void revoking_a_rule_does_not_let_its_secret_imply_a_wider_one(void **state)
{
    struct err e;
    AUTO_REVISION(first, .allow = "{host: a.test, methods: [GET]}", .secrets = "T@a.test");
    AUTO_JSON json_t *cut = narrowed(first, "a.test", NULL, &e);
    AUTO_JSON json_t *later = attempt(cut, (struct given){.allow = "b.test"}, &e);
    assert_rules(later, "[b.test]");
}

static void revoking_uncovers_no_wider_rule(void **state)
{
    /* The box's rules, the one to revoke, and the one that this would uncover. */
    static const char *const rows[][3] = {
        {"'@public'", "'@pip'", "@public"},
        {"'*.test'", "{host: a.test, private: true, methods: [GET]}", "*.test"},
        {"'*.test'", "'a.test:443=10.0.0.1:1'", "*.test"},
        {"a.test", "'a.test:443=10.0.0.1:1'", "a.test"},
        {"b.test", "{host: s.test, methods: [GET], identity: true}", "s.test:443"},
        {"b.test", "{host: '*.test', methods: [GET]}", "s.test:443"},
        {"'*.test'", "{host: a.test, private: true}", NULL},
        {"'@public'", "{host: localhost, port: 443, private: true, methods: [GET]}", NULL},
        {"{host: '*.test', methods: [GET]}", "{host: a.test, private: true}", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct err e = {0};
        AUTO_REVISION(first, .allow = rows[i][0], .secrets = "T@s.test");
        AUTO_JSON json_t *wider =
            attempt(first, (struct given){.allow = rows[i][1], .mirrors = MIRRORS}, &e);
        AUTO_JSON json_t *back = narrowed(wider, rows[i][1], NULL, &e);
        if (rows[i][2])
            assert_error(e, ERR_CONFLICT, rows[i][2]);
        else
            assert_true(json_equal(back, first));
    }
}

static bool has_cap(const json_t *revision, const char *where, const char *key)
{
    AUTO_POLICY struct policy *policy = loaded(revision);
    struct route_grant route = route_to(policy, where);
    for (size_t i = 0; i < route.cap_count; i++)
        if (strcmp(route.caps[i].key, key) == 0)
            return route.caps[i].upload == MIB(1);
    return false;
}

static void revoking_neither_lifts_nor_restarts_a_cap(void **state)
{
    struct err e;
    AUTO_REVISION(first, .allow = "{host: '*.test', max_upload: 1M}, a.test");
    assert_true(has_cap(first, "a.test:443", "*.test:80,443"));
    AUTO_JSON json_t *no_port = narrowed(first, "'*.test:80'", NULL, &e);
    assert_true(has_cap(no_port, "b.test:443", "*.test:80,443"));
    AUTO_JSON json_t *no_rule = narrowed(no_port, "'*.test'", NULL, &e);
    assert_true(has_cap(no_rule, "a.test:443", "*.test:80,443"));
    AUTO_JSON json_t *nothing = narrowed(no_rule, "a.test", NULL, &e);
    AUTO_JSON json_t *anew = attempt(nothing, (struct given){.allow = "a.test"}, &e);
    assert_false(has_cap(anew, "a.test:443", "*.test:80,443"));
}

static void a_revocation_that_would_change_nothing_fails(void **state)
{
    static const char *const rows[][3] = {
        {"b.example", NULL, "no rule b.example"},
        {"'@go'", NULL, "no rule @go"},
        {"a.test", NULL, "still be allowed, by *.test"},
        {"other.test", NULL, "still be allowed, by *.test"},
        {"{host: c.test, methods: [GET]}", NULL, "still be allowed, by *.test"},
        {"api.github.com", NULL, "still be allowed, by @github"},
        {NULL, "U", "no secret U"},
        {NULL, "T@a.example", "no secret T@a.example"},
        {NULL, "T@a.test", "would still go there"},
    };
    AUTO_REVISION(
        first, .secrets = "'T@*.test'", .mirrors = MIRRORS,
        .allow = "'*.test', a.test, {host: c.test, methods: [GET]}, '@github', '@pip', '@npm'");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct err e;
        assert_null(narrowed(first, rows[i][0], rows[i][1], &e));
        if (!strstr(e.cause, rows[i][2]))
            fail_msg("wanted %s, got %s", rows[i][2], e.cause);
    }
    struct err e;
    AUTO_JSON json_t *cut = narrowed(first, "a.test, c.test, '*.test', '@pip'", "T", &e);
    assert_rules(cut, "['@github', '@npm']");
}

static void only_a_connection_that_lost_something_is_broken(void **state)
{
    static const struct {
        struct given before, after;
        bool breaks;
    } rows[] = {
        {{.allow = "a"}, {.allow = "a, b"}, false},
        {{.allow = "a"}, {.allow = "'@public'"}, false},
        {{.allow = "a"}, {.allow = "b"}, true},
        {{.allow = "a"}, {.allow = "{host: a, methods: [GET]}"}, true},
        {{.allow = "{host: a, methods: [GET]}"}, {.allow = "a"}, false},
        {{.allow = "{host: a, methods: [GET, PUT]}"}, {.allow = "{host: a, methods: [GET]}"}, true},
        {{.allow = "{host: a, private: true}"}, {.allow = "a"}, true},
        {{.allow = "a"}, {.allow = "a, 'a:443=10.0.0.1:1'"}, true},
        {{.allow = "a, 'a:443=box:x:1'"}, {.allow = "a, 'a:443=box:x:1', b"}, false},
        {{.allow = "'a:443=box:x:1'"}, {.allow = "'a:443=box:y:1'"}, true},
        {{.allow = "a"}, {.allow = "a", .secrets = "T@a"}, true},
        {{.secrets = "T@a"}, {.allow = "a", .secrets = "T@a, T@b, U@a"}, false},
        {{.secrets = "T@a, U@a"}, {.secrets = "U@a, T@b"}, true},
    };
    struct place p = place_of("a:443");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_POLICY struct policy *before = policy_of(rows[i].before);
        AUTO_POLICY struct policy *after = policy_of(rows[i].after);
        if (policy_breaks_connection(before, after, &p.host, p.port) != rows[i].breaks)
            fail_msg("row %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_bound_to_host_and_port_and_implies_that_rule),
        cmocka_unit_test(a_secret_widens_no_rule),
        cmocka_unit_test(a_secret_needs_a_fit_name_and_place),
        cmocka_unit_test(positions_and_sources_reach_the_revision),
        cmocka_unit_test(a_mirrors_credential_goes_only_into_its_downloads),
        cmocka_unit_test(a_mirrors_credential_goes_over_plain_http_only_to_loopback),
        cmocka_unit_test(a_box_is_told_of_no_address_and_no_source),
        cmocka_unit_test(what_is_allowed_later_can_be_revoked_exactly),
        cmocka_unit_test(revoking_a_host_cuts_every_rule_for_it),
        cmocka_unit_test(revoking_a_rule_does_not_let_its_secret_imply_a_wider_one),
        cmocka_unit_test(revoking_uncovers_no_wider_rule),
        cmocka_unit_test(revoking_neither_lifts_nor_restarts_a_cap),
        cmocka_unit_test(a_revocation_that_would_change_nothing_fails),
        cmocka_unit_test(only_a_connection_that_lost_something_is_broken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
