#include "sample_policy.h"

#include "policy/review.h"
#include "wire/door.h"

#include <stdio.h>

static struct denial denial_at(enum denial_reason reason, const char *where, const char *method,
                               const char *path)
{
    struct place p = place_of(where);
    struct denial denial = {.reason = reason, .host = p.host, .port = p.port};
    snprintf(denial.method, sizeof denial.method, "%s", method ? method : "");
    snprintf(denial.path, sizeof denial.path, "%s", path ? path : "");
    return denial;
}

static void a_denial_names_host_port_rule_and_grant(void **state)
{
    AUTO_POLICY struct policy *policy =
        policy_of((struct given){.allow = "{host: a, methods: [GET]}"});
    struct place p = place_of("a:443");
    struct denial denial;
    assert_null(
        policy_request(policy, &p.host, p.port, slice_str("PUT"), slice_str("/x?key=k"), &denial));
    AUTO_JSON json_t *described = denial_describe(&denial);
    assert_json(
        described,
        "{host: a, port: 443, reason: request, rule: '{host: a, methods: [GET]}', "
        "method: PUT, path: /x, detail: null, message: 'PUT /x on a:443 was denied: no rule "
        "allows this request (rule: {host: a, methods: [GET]}).', "
        "grant: '--allow ''{host: a, port: 443, methods: [PUT], paths: [\"/x\"]}'''}");
}

static void a_grant_is_offered_only_where_it_would_work_and_is_safe_to_paste(void **state)
{
    static const struct {
        enum denial_reason reason;
        const char *where, *method, *path, *grant;
    } rows[] = {
        {DENIAL_NO_RULE, "a.test", .grant = "--allow a.test"},
        {DENIAL_NO_RULE, "a.test:443", .grant = "--allow a.test"},
        {DENIAL_PORT, "a.test:80", .grant = "--allow a.test:80"},
        {DENIAL_PRIVATE, "a.test:1", .grant = "--allow '{host: a.test, port: 1, private: true}'"},
        {DENIAL_NO_RULE, "10.0.0.1:80",
         .grant = "--allow '{host: 10.0.0.1, port: 80, private: true}'"},
        {DENIAL_REQUEST, "a:1", "GET", "/**'$(x)\"]",
         "--allow '{host: a, port: 1, methods: [GET], paths: [\"/%2A%2A%27%24%28x%29%22%5D\"]}'"},
        {DENIAL_REQUEST, "a:1", "G'T", "/", NULL},
        {DENIAL_REQUEST, "a:1", "GET", "/../x", NULL},
        {DENIAL_NO_RULE, "169.254.169.254:80", .grant = NULL},
        {DENIAL_NO_RULE, "[2001:db8::1]:80", .grant = NULL},
        {DENIAL_PORT, "hutch.internal:443", .grant = NULL},
        {DENIAL_CREDENTIAL, "a.test:443", .grant = NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct denial denial =
            denial_at(rows[i].reason, rows[i].where, rows[i].method, rows[i].path);
        AUTO_JSON json_t *described = denial_describe(&denial);
        assert_string_equal(json_text_at(described, "grant", "none"),
                            rows[i].grant ? rows[i].grant : "none");
    }
}

static void a_packed_denial_fits_and_reads_back_whatever_it_holds(void **state)
{
    static const char fillers[] = {'a', '"', '\\', '\x1b', '\xff', '\n'};
    for (size_t i = 0; i < sizeof fillers; i++) {
        struct denial denial = denial_at(DENIAL_CERTIFICATE, "a:65535", NULL, NULL), back;
        for (size_t j = 0; j < HOST_MAX; j++)
            denial.host.text[j] = j % 2 ? '.' : 'a';
        memset(denial.method, fillers[i], sizeof denial.method - 1);
        memset(denial.path, fillers[i], sizeof denial.path - 1);
        memset(denial.rule, fillers[i], sizeof denial.rule - 1);
        memset(denial.detail, fillers[i], sizeof denial.detail - 1);
        AUTO_JSON json_t *packed = denial_pack(&denial);
        AUTO_BUF struct buf written = {.max = DOOR_MAX_DENIAL};
        json_write(&written, packed);
        assert_false(written.overflowed);
        assert_true(denial_read(packed, &back));
        AUTO_JSON json_t *sent = denial_describe(&denial);
        AUTO_JSON json_t *received = denial_describe(&back);
        assert_true(json_equal(sent, received));
        assert_null(strpbrk(json_text_at(received, "message", "\n"), "\x1b\n"));
    }
}

static void a_forged_denial_brings_no_grant_of_its_own(void **state)
{
    static const char *const bad[] = {"[]", "{host: a}", "{reason: port, host: 'a; rm'}",
                                      "{reason: port, port: 65536}", "{reason: port, path: 1}"};
    struct denial denial;
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        AUTO_JSON json_t *given = from_yaml(bad[i]);
        assert_false(denial_read(given, &denial));
    }
    AUTO_JSON json_t *forged = from_yaml("{reason: no_rule, host: A, grant: '--allow @public'}");
    assert_true(denial_read(forged, &denial));
    AUTO_JSON json_t *described = denial_describe(&denial);
    assert_string_equal(json_text_at(described, "grant", ""), "--allow a");
    assert_true(json_is_null(json_object_get(described, "port")));
}

static void suggestions_are_the_least_that_would_have_done(void **state)
{
    AUTO_JSON json_t *denials = list_from(
        "{reason: no_rule, host: look.test}, {reason: no_rule, host: look.test},"
        "{reason: no_rule, host: ssh.test}, {reason: no_rule, host: ssh.test, port: 22},"
        "{reason: port, host: web.test, port: 443}, {reason: port, host: web.test, port: 80},"
        "{reason: no_rule, host: db.test, port: 1}, {reason: private, host: db.test, port: 1},"
        "{reason: request, host: web.test, port: 443, method: PUT, path: /a},"
        "{reason: request, host: api.test, port: 443, method: PUT, path: /a},"
        "{reason: request, host: api.test, port: 443, method: PUT, path: /b},"
        "{reason: request, host: api.test, port: 443, method: DELETE, path: /a},"
        "{reason: forbidden, host: metadata}, {reason: forbidden, host: metadata}");
    AUTO_JSON json_t *advice = policy_suggest(denials);
    const json_t *allow = json_object_get(advice, "allow");
    assert_json(allow,
                "['{host: db.test, port: 1, private: true}', 'ssh.test:22', web.test, "
                "'{host: api.test, port: 443, methods: [PUT], paths: [\"/a\", \"/b\"]}', "
                "'{host: api.test, port: 443, methods: [DELETE], paths: [\"/a\"]}', look.test]");
    assert_int_equal(json_array_size(json_object_get(advice, "ungrantable")), 1);
    AUTO_BUF struct buf file = {.max = KIB(4)};
    buf_printf(&file, "profiles:\n p:\n  network:\n   allow:\n");
    for (size_t i = 0; i < json_array_size(allow); i++)
        buf_printf(&file, "    - %s\n", list_text(allow, i));
    AUTO_POLICY struct policy *policy = policy_of((struct given){.file = buf_str(&file)});
    assert_verdict(policy, ALLOWED, "look.test", "ssh.test:22", "api.test:443 PUT /b");
    assert_verdict(policy, DENIAL_REQUEST, "api.test:443 DELETE /b");
}

static void a_path_that_was_cut_is_suggested_by_its_whole_segments(void **state)
{
    AUTO_BUF struct buf path = {.max = KIB(1)};
    buf_printf(&path, "/files/");
    append_repeated(&path, "a", 300);
    struct denial denial = denial_at(DENIAL_REQUEST, "a:1", "GET", buf_str(&path));
    AUTO_JSON json_t *described = denial_describe(&denial);
    assert_non_null(strstr(json_text_at(described, "grant", ""), "[\"/files/**\"]"));
}

/* The warnings as one text, or the error. */
static char *checked(const char *manifest_text, const char *file_text)
{
    AUTO_JSON json_t *manifest = document_from(manifest_text, DOCUMENT_MANIFEST);
    AUTO_JSON json_t *file = document_from(file_text, DOCUMENT_POLICY);
    struct err e;
    AUTO_JSON json_t *warnings = policy_check(manifest, file, &e);
    return warnings ? json_dumps(warnings, 0) : mem_format("error: %s", e.cause);
}

static void check_warns_only_when_all_three_meet(void **state)
{
    static const char *const rows[][2] = {
        {"network: {allow: ['@pip', a.test]}, secrets: {T: {hosts: [a.test]}}",
         "private data (secret T), untrusted content (a.test, @pip) and a way out (a.test)"},
        {"network: {allow: ['db:1=box:db:1', {host: '*.test', methods: [GET]}]}",
         "private data (db:1=box:db:1)"},
        {"network: {allow: ['@npm', '@openai']}, drive: {read: [a]}", "way out (@openai)"},
        {"network: {allow: ['@pip', a.test]}", NULL},
        {"network: {allow: [{host: a.test, methods: [GET]}]}, secrets: {T: {hosts: [a.test]}}",
         NULL},
        {"network: {allow: ['@pip', '@openai']}, secrets: {T: {hosts: [api.openai.com]}}", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *file = mem_format("profiles: {p: {%s}}", rows[i][0]);
        AUTO_FREE char *said = checked(NULL, file);
        if (rows[i][1] ? !strstr(said, rows[i][1]) : strcmp(said, "[]") != 0)
            fail_msg("%s: %s", rows[i][0], said);
    }
}

static void check_looks_at_every_profile(void **state)
{
    static const char *const rows[][3] = {
        {NULL, NULL, "[]"},
        {NULL, "profiles: {a: {}, b: {extends: c}}", "error: profile 'b': there is no profile 'c'"},
        {"ceiling:", "profiles: {a: {}, b: {root: true}}", "error: profile 'b': the manifest's"},
        {"{ceiling: {}, profiles: {a: {root: true}}}", NULL, "root, so such a box is refused"},
        {"profiles: {a: {extends: a}}", NULL, "error: profile 'a'"},
        {"ceiling: {budget: {usd: 1}}", "profiles: {a: {budget: {usd: 2}}}", "a budget of usd=2"},
        {NULL, "profiles: {a: {risk: high}}", "risk high has no effect"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *said = checked(rows[i][0], rows[i][1]);
        if (!strstr(said, rows[i][2]))
            fail_msg("wanted %s, got %s", rows[i][2], said);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_denial_names_host_port_rule_and_grant),
        cmocka_unit_test(a_grant_is_offered_only_where_it_would_work_and_is_safe_to_paste),
        cmocka_unit_test(a_packed_denial_fits_and_reads_back_whatever_it_holds),
        cmocka_unit_test(a_forged_denial_brings_no_grant_of_its_own),
        cmocka_unit_test(suggestions_are_the_least_that_would_have_done),
        cmocka_unit_test(a_path_that_was_cut_is_suggested_by_its_whole_segments),
        cmocka_unit_test(check_warns_only_when_all_three_meet),
        cmocka_unit_test(check_looks_at_every_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
