#include "sample_policy.h"

#include "policy/path.h"

#define AUTO_ALLOWING(name, ...)                                                                   \
    AUTO_POLICY struct policy *name = policy_of((struct given){__VA_ARGS__})

static int vet(const struct policy *policy, const char *where, const char *address_text,
               struct address_facts facts)
{
    struct route_grant route = route_to(policy, where);
    struct place p = place_of(where);
    struct address address;
    struct denial denial;
    assert_true(address_parse(slice_str(address_text), &address));
    return policy_vet(&route, &p.host, p.port, &address, facts, &denial) ? ALLOWED
                                                                         : (int)denial.reason;
}

static const struct address_facts ELSEWHERE = {0};

static void an_absent_empty_or_null_list_allows_only_the_doors_own_service(void **state)
{
    static const char *const files[] = {NULL, "profiles:", "profiles: {p: }",
                                        "profiles: {p: {network: {allow: []}}}",
                                        "profiles: {p: {network: {allow: null}}}"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_ALLOWING(policy, .file = files[i]);
        assert_verdict(policy, DENIAL_NO_RULE, "a.test", "a.test:443", "a.test:80 GET /",
                       "192.0.2.1:443", "localhost:80");
        assert_verdict(policy, ALLOWED, "hutch.internal", "hutch.internal:80 GET /self");
        assert_verdict(policy, DENIAL_PORT, "hutch.internal:443");
        assert_int_equal(route_to(policy, "hutch.internal:80").kind, ROUTE_SERVICE);
    }
}

static void rules_name_hosts_and_ports(void **state)
{
    AUTO_ALLOWING(policy, .allow = "a.test, 'b.test:22', '*.corp.test', 192.0.2.1");
    assert_verdict(policy, ALLOWED, "A.test.", "a.test:80", "a.test:443", "b.test:22",
                   "x.corp.test:443", "x.y.corp.test", "192.0.2.1:80");
    assert_verdict(policy, DENIAL_PORT, "a.test:22", "b.test:443", "x.corp.test:8443");
    assert_verdict(policy, DENIAL_NO_RULE, "x.a.test", "corp.test", "evilcorp.test:443",
                   "x.corp.test.evil", "192.0.2.2:80");
    struct route_grant route = route_to(policy, "a.test:443");
    assert_int_equal(route.kind, ROUTE_RESOLVE);
    assert_false(route_opens_tls(&route));
    assert_int_equal(route_to(policy, "192.0.2.1:80").kind, ROUTE_ADDRESS);
}

static void a_look_up_gives_each_port_once(void **state)
{
    AUTO_ALLOWING(policy, .allow = "a.test, 'a.test:443', '*.test:22', 'b.test:25'");
    struct place p = place_of("a.test");
    uint16_t ports[POLICY_MAX_PORTS];
    struct denial denial;
    assert_int_equal(policy_lookup(policy, &p.host, ports, &denial), 3);
    assert_memory_equal(ports, ((uint16_t[]){80, 443, 22}), 3 * sizeof *ports);
}

static void private_addresses_need_their_own_grant(void **state)
{
    AUTO_ALLOWING(policy, .allow = "'@public', {host: db.test, port: 443, private: true}");
    assert_verdict(policy, ALLOWED, "any.test", "192.0.2.1:443");
    assert_verdict(policy, DENIAL_PORT, "any.test:22");
    assert_verdict(policy, DENIAL_PRIVATE, "localhost", "127.0.0.1:80", "10.0.0.1:443 GET /");
    static const char *const inside[] = {"10.0.0.1", "127.0.0.1", "::1", "fe80::1",
                                         "::ffff:192.0.2.1"};
    for (size_t i = 0; i < ARRAY_LEN(inside); i++) {
        assert_int_equal(vet(policy, "any.test:443", inside[i], ELSEWHERE), DENIAL_PRIVATE);
        assert_int_equal(vet(policy, "db.test:80", inside[i], ELSEWHERE), DENIAL_PRIVATE);
        assert_int_equal(vet(policy, "db.test:443", inside[i], ELSEWHERE), ALLOWED);
    }
    const struct address_facts here = {.is_this_machine = true};
    assert_int_equal(vet(policy, "any.test:443", "192.0.2.1", ELSEWHERE), ALLOWED);
    assert_int_equal(vet(policy, "any.test:443", "192.0.2.1", here), DENIAL_PRIVATE);
    assert_int_equal(vet(policy, "db.test:443", "192.0.2.1", here), ALLOWED);
}

static void metadata_and_own_listeners_cannot_be_granted(void **state)
{
    static const char *const rules[] = {"{host: 169.254.169.254, private: true}",
                                        "Metadata.Google.Internal.",
                                        "'a.test:80=169.254.169.254:80'",
                                        "'a.test:80=[::ffff:a9fe:a9fe]:80'",
                                        "'a.test:80=[fd00:ec2::254]:80'",
                                        "'a.test:80=0.0.0.0:80'",
                                        "'metadata:80=127.0.0.1:1'"};
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        assert_refused(ERR_INVALID, "cannot be granted", .allow = rules[i]);
    assert_refused(ERR_INVALID, "spelling", .allow = "'a.test:80=2852039166:80'");
    AUTO_ALLOWING(policy, .allow = "'@public', {host: '*.internal', private: true}, "
                                   "'pin.test:80=127.0.0.1:8080'");
    assert_verdict(policy, DENIAL_FORBIDDEN, "metadata.google.internal", "169.254.169.254:80",
                   "metadata.google.internal:80", "instance-data.ec2.internal:80 GET /");
    assert_int_equal(vet(policy, "a.internal:80", "169.254.1.1", ELSEWHERE), ALLOWED);
    assert_int_equal(vet(policy, "a.internal:80", "169.254.169.254", ELSEWHERE), DENIAL_FORBIDDEN);
    assert_int_equal(vet(policy, "pin.test:80", "127.0.0.1", ELSEWHERE), ALLOWED);
    assert_int_equal(vet(policy, "pin.test:80", "127.0.0.2", ELSEWHERE), DENIAL_FORBIDDEN);
    assert_int_equal(vet(policy, "pin.test:80", "127.0.0.1", (struct address_facts){true, true}),
                     DENIAL_FORBIDDEN);
}

static void a_wider_rule_borrows_no_private_address(void **state)
{
    AUTO_ALLOWING(policy, .allow = "'@public', '*.test', {host: a.test, methods: [GET]}, "
                                   "{host: db.test, methods: [GET], private: true}, "
                                   "{host: 'pin.test:443', methods: [GET], to: '10.0.0.1:1'}");
    assert_verdict(policy, ALLOWED, "a.test:443 POST /", "db.test:443 GET /", "pin.test:443 GET /");
    assert_verdict(policy, DENIAL_REQUEST, "db.test:443 POST /", "pin.test:443 POST /");
    assert_false(route_to(policy, "a.test:443").restricts_requests);
    assert_true(route_to(policy, "db.test:443").restricts_requests);
    assert_string_equal(route_to(policy, "b.test:443").rule, "*.test");
}

static void pins_links_and_forwards_say_where_to_go(void **state)
{
    AUTO_ALLOWING(policy, .allow =
                              "'a.test:443', 'a.test:443=[::1]:8443', 'db.test:1=box:pg:5432', "
                              "{host: localhost, port: 81, private: true}, "
                              "{host: localhost, port: 81, private: true, methods: [GET]}, "
                              "'127.0.0.1:82=box:pg:1'");
    struct route_grant pin = route_to(policy, "a.test:443"), link = route_to(policy, "db.test:1");
    assert_true(pin.kind == ROUTE_ADDRESS && pin.pinned && pin.private && pin.port == 8443);
    assert_string_equal(pin.rule, "a.test:443=[::1]:8443");
    assert_true(link.kind == ROUTE_BOX && link.port == 5432);
    assert_string_equal(link.box, "pg");
    assert_int_equal(vet(policy, "localhost:81", "127.0.0.1", ELSEWHERE), ALLOWED);
    struct place p;
    assert_true(policy_forward(policy, 0, &p.host, &p.port) && p.port == 81);
    assert_true(policy_forward(policy, 1, &p.host, &p.port) && p.port == 82);
    assert_false(policy_forward(policy, 2, &p.host, &p.port));
    assert_refused(ERR_INVALID, "two places",
                   .allow = "'a.test:1=10.0.0.1:1', 'a.test:1=10.0.0.2:1'");
}

static void paths_are_matched_decoded_and_without_the_query(void **state)
{
    AUTO_ALLOWING(policy,
                  .allow = "{host: a, methods: [GET], paths: [/r/acme/**, /u/*/keys, /%2A]}");
    assert_verdict(policy, ALLOWED, "a:80 GET /r/acme/", "a:443 GET /r/acme/x/y?z=/../;",
                   "a:80 GET /r/%61cme/a%20b%25", "a:80 GET /u/me/keys", "a:80 GET /*",
                   "a:80 GET /r/acme/.git/a..b/%C3%A9");
    assert_verdict(policy, DENIAL_REQUEST, "a:80 POST /r/acme/x", "a:80 get /r/acme/x",
                   "a:80 GET /r/acme", "a:80 GET /r/acmex/y", "a:80 GET /R/acme/x",
                   "a:80 GET /u/me/x/keys", "a:80 GET /u/me/keys/", "a:80 GET /x?/r/acme/y",
                   "a:80 GET /x");
}

static void a_path_with_two_readings_is_refused_only_where_a_path_rule_decides(void **state)
{
    static const char *const paths[] = {"/ok/../x",      "/ok/./x",
                                        "/ok/..",        "/ok/%2e%2E/x",
                                        "/ok/.%2e/x",    "/ok/..%20/x",
                                        "/ok/a%2fb",     "/ok/@s%2Fp",
                                        "/ok/a%5cb",     "/ok/a\\b",
                                        "/ok/..;/x",     "/ok/a%3bb",
                                        "/ok//x",        "//ok/x",
                                        "/ok/a%00",      "/ok/a%0d%0a",
                                        "/ok/%252e",     "/ok/%25%32%65",
                                        "/ok/%u002e",    "/ok/%25u002e",
                                        "/ok/%",         "/ok/%c0%ae",
                                        "/ok/a#b",       "/ok/a%3fb",
                                        "/ok/%ef%bc%8f", "*",
                                        "http://a/ok/x", ""};
    AUTO_ALLOWING(strict, .allow = "{host: a, paths: [/ok/**]}");
    AUTO_ALLOWING(open, .allow = "{host: a, paths: [/ok/**]}, {host: a, methods: [GET]}, "
                                 "{host: a, methods: [PUT], paths: [/**]}");
    assert_verdict(strict, ALLOWED, "a:80 GET /ok/x");
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        AUTO_FREE char *get = mem_format("a:80 GET %s", paths[i]);
        AUTO_FREE char *put = mem_format("a:80 PUT %s", paths[i]);
        assert_verdict(strict, DENIAL_AMBIGUOUS, get);
        assert_verdict(open, ALLOWED, get, put);
    }
}

/* A matcher that backtracks would never finish this. */
static void many_stars_are_no_harder_than_few(void **state)
{
    AUTO_BUF struct buf pattern = {.max = PATH_MAX_PATTERN};
    AUTO_BUF struct buf path = {.max = PATH_MAX_BYTES};
    append_repeated(&pattern, "**a*a", 200);
    append_repeated(&path, "a", PATH_MAX_BYTES);
    assert_true(path_matches(buf_str(&pattern), buf_slice(&path)));
    buf_append(&pattern, "b", 1);
    assert_false(path_matches(buf_str(&pattern), buf_slice(&path)));
}

static void every_cap_that_matches_applies(void **state)
{
    AUTO_ALLOWING(policy, .file = "profiles: {p: {network: {max_download: 1G}}}",
                  .allow = "{host: '*.test', max_upload: 1M}, {host: a.test, max_upload: 0}, "
                           "{host: a.test, max_upload: 5, max_download: 7}, b.example");
    struct route_grant route = route_to(policy, "a.test:443");
    assert_int_equal(route.cap_count, 3);
    assert_true(route.caps[0].upload == UINT64_MAX && route.caps[0].download == GIB(1));
    assert_true(route.caps[1].upload == MIB(1) && route.caps[1].download == UINT64_MAX);
    assert_true(route.caps[2].upload == 0 && route.caps[2].download == 7);
    assert_string_equal(route.caps[2].key, route_to(policy, "a.test:80").caps[2].key);
    assert_int_equal(route_to(policy, "b.example:443").cap_count, 1);
    struct byte_cap cap;
    assert_true(policy_cap(policy, 2, &cap));
    assert_false(policy_cap(policy, 3, &cap));
}

static void caps_that_could_not_all_be_counted_refuse_the_box(void **state)
{
    AUTO_BUF struct buf rules = {.max = KIB(1)};
    for (int i = 0; i < POLICY_MAX_CAPS; i++)
        buf_printf(&rules, "{host: a, ports: [1, %d], max_upload: 1},", i + 2);
    assert_compiles(.allow = buf_str(&rules));
    buf_printf(&rules, "{host: a, port: 1, max_upload: 1}");
    assert_refused(ERR_INVALID, "more than 8 caps", .allow = buf_str(&rules));
}

static void ask_denies_beneath_a_wider_rule(void **state)
{
    static const char file[] = "profiles: {p: {network: {ask: ['*.org.test', both.test, f.test], "
                               "allow: ['@public', ok.org.test, both.test]}}}";
    AUTO_REVISION(revision, .file = file, .allow = "f.test", .secrets = "T@s.org.test");
    AUTO_POLICY struct policy *policy = loaded(revision);
    assert_verdict(policy, ALLOWED, "a.test:443", "ok.org.test:443", "f.test:443");
    assert_verdict(policy, DENIAL_APPROVAL, "a.org.test", "a.org.test:80 GET /", "both.test:443",
                   "s.org.test:443");
    const json_t *warnings = json_object_get(revision, "warnings");
    assert_non_null(strstr(list_text(warnings, 0), "@public opens"));
    assert_int_equal(json_array_size(warnings), 1);
}

static void one_repository_is_all_that_its_preset_reaches(void **state)
{
    AUTO_ALLOWING(policy, .allow = "'@github:acme/app', '@anthropic'");
    assert_verdict(policy, ALLOWED, "github.com:443 GET /acme/app.git/info/refs?service=x",
                   "github.com:443 POST /acme/app/git-upload-pack",
                   "github.com:443 POST /acme/app.git/git-receive-pack",
                   "github.com:443 GET /acme/app/archive/main.zip",
                   "api.github.com:443 GET /repos/acme/app",
                   "api.github.com:443 POST /repos/acme/app/pulls",
                   "codeload.github.com:443 GET /acme/app/zip/main",
                   "raw.githubusercontent.com:443 GET /acme/app/main/a", "api.anthropic.com:443");
    assert_verdict(policy, DENIAL_REQUEST, "github.com:443 POST /acme/app2/git-upload-pack",
                   "github.com:443 GET /acme/app/settings", "api.github.com:443 POST /graphql",
                   "api.github.com:443 GET /repos/acme/app2", "api.github.com:443 POST /gists",
                   "raw.githubusercontent.com:443 GET /evil/app/main/a");
    assert_verdict(policy, DENIAL_AMBIGUOUS, "api.github.com:443 GET /repos/acme/app/../../evil/x");
    assert_verdict(policy, DENIAL_PORT, "github.com:22", "github.com:80");
    assert_verdict(policy, DENIAL_NO_RULE, "gist.github.com", "api.openai.com");
}

static void package_presets_only_download_from_the_callers_mirror(void **state)
{
    AUTO_REVISION(revision, .allow = "'@npm', '@pip', '@public'",
                  .mirrors = "{npm: {urls: [{url: 'https://M.test/n', paths: [/n/**]}]},"
                             " pip: {urls: [{url: 'http://127.0.0.1:3141'}]}}");
    AUTO_POLICY struct policy *policy = loaded(revision);
    assert_json(json_object_get(revision, "presets"), "[npm, pip]");
    assert_verdict(policy, ALLOWED, "m.test:443 GET /n/a", "m.test:443 HEAD /n/@s%2fp",
                   "m.test:443 GET /n/./a", "127.0.0.1:3141 GET /any");
    assert_verdict(policy, DENIAL_REQUEST, "m.test:443 PUT /n/a", "m.test:443 GET /admin",
                   "127.0.0.1:3141 POST /");
    assert_verdict(policy, DENIAL_AMBIGUOUS, "m.test:443 GET /n/@s%2f..", "m.test:443 GET /n/../a",
                   "m.test:443 GET /n/@s%2f..%2f..%2fadmin", "m.test:443 GET /n/a%2fb");
    assert_int_equal(vet(policy, "m.test:443", "10.0.0.1", ELSEWHERE), ALLOWED);
    assert_refused(ERR_INVALID, "mirrors.pip", .allow = "'@pip'");
    static const char *const urls[] = {"ftp://m.test", "http://u:p@m.test", "http://*.test",
                                       "http://@public", "http://169.254.169.254"};
    for (size_t i = 0; i < ARRAY_LEN(urls); i++) {
        AUTO_FREE char *mirrors = mem_format("{go: {urls: [{url: '%s'}]}}", urls[i]);
        assert_refused(ERR_INVALID, "mirror 1 of @go", .allow = "'@go'", .mirrors = mirrors);
    }
}

static void a_revision_of_another_version_is_not_loaded(void **state)
{
    AUTO_REVISION(revision, .allow = "a.test");
    struct err e;
    json_object_set_new(revision, "version", json_integer(2));
    assert_null(policy_load(revision, &e));
    assert_error(e, ERR_UNSUPPORTED, "another version");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_absent_empty_or_null_list_allows_only_the_doors_own_service),
        cmocka_unit_test(rules_name_hosts_and_ports),
        cmocka_unit_test(a_look_up_gives_each_port_once),
        cmocka_unit_test(private_addresses_need_their_own_grant),
        cmocka_unit_test(metadata_and_own_listeners_cannot_be_granted),
        cmocka_unit_test(a_wider_rule_borrows_no_private_address),
        cmocka_unit_test(pins_links_and_forwards_say_where_to_go),
        cmocka_unit_test(paths_are_matched_decoded_and_without_the_query),
        cmocka_unit_test(a_path_with_two_readings_is_refused_only_where_a_path_rule_decides),
        cmocka_unit_test(many_stars_are_no_harder_than_few),
        cmocka_unit_test(every_cap_that_matches_applies),
        cmocka_unit_test(caps_that_could_not_all_be_counted_refuse_the_box),
        cmocka_unit_test(ask_denies_beneath_a_wider_rule),
        cmocka_unit_test(one_repository_is_all_that_its_preset_reaches),
        cmocka_unit_test(package_presets_only_download_from_the_callers_mirror),
        cmocka_unit_test(a_revision_of_another_version_is_not_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
