#include "sample_policy.h"

#include "policy/rule.h"
#include "policy/rule_text.h"

#define PROFILE "version: 1\nprofiles:\n  p:\n"
#define ALLOW PROFILE "    network:\n      allow:\n"
#define SECRET PROFILE "    secrets:\n      T:\n"

static void assert_fault(struct slice text, const char *place, const char *cause, const char *fix)
{
    struct err e = {0};
    AUTO_JSON json_t *document = policy_parse(text, "p.yaml", DOCUMENT_POLICY, &e);
    AUTO_FREE char *start = mem_format("p.yaml:%s: ", place);
    if (document || strstr(e.cause, start) != e.cause || !strstr(e.cause, cause) ||
        !strstr(e.remedy, fix))
        fail_msg("wanted %s%s (%s), got %s (%s)", start, cause, fix, e.cause, e.remedy);
}

static void assert_faults(const char *const rows[][4], size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_fault(slice_str(rows[i][0]), rows[i][1], rows[i][2], rows[i][3]);
}

static void a_file_from_another_editor_reads_like_a_clean_one(void **state)
{
    AUTO_JSON json_t *clean = document_from(ALLOW "        - a.test\n", DOCUMENT_POLICY);
    AUTO_JSON json_t *untidy = document_from(
        "\xef\xbb\xbf---\r\nversion: 1  \r\nprofiles: \t\r\n  p: # caf\u00e9\r\n   \r\n"
        "    network:\r\n      allow:  \r\n        - a.test ",
        DOCUMENT_POLICY);
    assert_json(clean, "{version: 1, profiles: {p: {network: {allow: [a.test]}}}}");
    assert_true(json_equal(clean, untidy));
}

static void yaml_beyond_the_strict_subset_is_refused(void **state)
{
    static const char *const rows[][4] = {
        {"", "1:1", "empty", "version: 1"},
        {"# nothing\n", "1:1", "empty", "version: 1"},
        {"version: 1\nprofiles:\n\tp: {}\n", "3:1", "tab", "spaces"},
        {"version: 1\nprofiles:\n  \tp: {}\n", "3:3", "tab", "spaces"},
        {PROFILE "    root: true\n    root: false\n", "5:5", "duplicate key 'root'", "line 4"},
        {PROFILE "    limits: &a {}\n", "4:13", "anchors", "extends"},
        {PROFILE "    limits: *a\n", "4:13", "'*' needs quotes", "aliases"},
        {PROFILE "    image: !!str a\n", "4:12", "tags", "Remove"},
        {PROFILE "    ? [a]\n    : b\n", "4:7", "key cannot be", "word"},
        {PROFILE "---\nversion: 1\n", "4:1", "second document", "merge"},
        {PROFILE "    image: \"a\\0b\"\n", "4:12", "NUL", "Remove"},
        {PROFILE "    image: \"a\n", "5:1", "starts on line 4", "quote"},
        {ALLOW "        - @pip\n", "6:11", "'@' needs quotes", "\"@pip\""},
        {ALLOW "        - *.a.test\n", "6:11", "'*' needs quotes", "\"*.example.com\""},
        {"\xef\xbb\xbfversion: @1", "1:10", "'@' needs quotes", "quotes"},
        {ALLOW "        # a\u2028        - b.test\n", "6:12", "ends a line", "UTF-8"},
        {ALLOW "        # a\r        - b.test\n", "6:12", "ends a line", "LF"},
        {PROFILE "    image: \u00e9\xff\n", "4:13", "UTF-8", "UTF-8"},
        {"version:\u00a01", "1:9", "non-breaking", "ordinary space"},
        {"```yaml\nversion: 1", "1:1", "Markdown", "Remove"},
        {"\xff\xfev", "1:1", "UTF-16", "UTF-8"},
        {"[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]", "1:17", "more than 16 deep", "brackets"},
    };
    assert_faults(rows, ARRAY_LEN(rows));
}

static void a_typo_is_an_error_with_the_nearest_spelling(void **state)
{
    static const char *const rows[][4] = {
        {PROFILE "    netwrok: {}\n", "4:5", "unknown key 'netwrok'", "'network'"},
        {PROFILE "    <<: {}\n", "4:5", "unknown key '<<'", "extends, network"},
        {PROFILE "    limits: {cpus:2}\n", "4:14", "unknown key 'cpus'", "space after"},
        {PROFILE "    root: flase\n", "4:11", "true or false, not 'flase'", "'false'"},
        {PROFILE "    root: yes\n", "4:11", "true or false", "true or false"},
        {PROFILE "    root: \"true\"\n", "4:11", "true or false", "without quotes"},
        {PROFILE "    root:\n", "4:10", "true or false", "true or false"},
        {PROFILE "    risk: meduim\n", "4:11", "low, medium or high", "'medium'"},
        {PROFILE "    limits: {pids: 010}\n", "4:20", "4 to 1000000", "no leading zero"},
        {PROFILE "    limits: {memory: 4X}\n", "4:22", "size", "2G"},
        {PROFILE "    limits: {ttl: 0}\n", "4:19", "duration", "365d"},
        {PROFILE "    image: 12\n", "4:12", "text", "quotes"},
        {PROFILE "    network: {allow: a.test}\n", "4:22", "list", "[a, b]"},
        {"version: 2\n", "1:10", "only version", "1"},
        {"ceiling: {}\n", "1:1", "only the manifest", "manifest.yaml"},
        {"- a.test\n", "1:1", "mapping", "profiles:"},
    };
    assert_faults(rows, ARRAY_LEN(rows));
}

static void a_bad_rule_is_refused_where_it_stands(void **state)
{
    static const char *const rows[][4] = {
        {"https://api.a.test/v1?a=b", "11", "URL", ": api.a.test"},
        {"{host: \"https://a.test\"}", "18", "URL", ": a.test"},
        {"\"@ppi\"", "11", "no preset", "'@pip'"},
        {"\"@github:acme\"", "11", "one repository", "OWNER/REPO"},
        {"\"@github:acme/..\"", "11", "one repository", "OWNER/REPO"},
        {"\"@github:acme/*\"", "11", "one repository", "OWNER/REPO"},
        {"{host: \"@pip\"}", "18", "preset", "by itself"},
        {"\"*\"", "11", "wildcard", "@public"},
        {"a*.test", "11", "wildcard", "*.example.com"},
        {"\"*.192.0.2.1\"", "11", "wildcard", "*.example.com"},
        {"{port: 80}", "11", "no `host`", "Add `host`"},
        {"{host: a.test, port: 80abc}", "32", "1 to 65535", "digits"},
        {"{host: \"a.test:1\", port: 2}", "11", "port twice", "one of"},
        {"{host: a.test, methods: [get]}", "36", "capitals", "GET"},
        {"{host: a.test, methods: []}", "35", "empty", "at least one"},
        {"{host: a.test, paths: null}", "33", "list of paths", "/repos"},
        {"{host: a.test, paths: [a]}", "34", "slash", "/repos"},
        {"{host: a.test, paths: [\"/a?b\"]}", "34", "query", "/repos"},
        {"{host: a.test, paths: [/a/../b]}", "34", "dot segment", "/repos"},
        {"{host: \"@public\", private: true}", "11", "@public cannot", "their own"},
        {"{host: \"@public\", identity: true}", "11", "@public cannot", "their own"},
        {"\"@public:80=127.0.0.1:80\"", "11", "@public cannot", "their own"},
        {"10.0.0.1:80", "11", "is private", "{host: 10.0.0.1, port: 80, private: true}"},
        {"localhost:80", "11", "is private", "private: true"},
        {"\"[2001:db8::1]:443\"", "11", "IPv6", "=[2001:db8::1]:443"},
        {"Hutch.Internal.", "11", "own service", "Remove"},
        {"a.test=127.0.0.1:1", "11", "needs the port", "HOST:PORT="},
        {"a.test:1=b.test:1", "11", "IP address", "HOST:PORT="},
        {"a.test:1=127.0.0.1", "11", "a port", "HOST:PORT="},
        {"a.test:1=box:db", "11", "link", "box:NAME:PORT"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *text = mem_format(ALLOW "        - %s\n", rows[i][0]);
        AUTO_FREE char *place = mem_format("6:%s", rows[i][1]);
        assert_fault(slice_str(text), place, rows[i][2], rows[i][3]);
    }
}

static void a_bad_secret_is_refused_where_it_stands(void **state)
{
    static const char *const rows[][4] = {
        {SECRET "        from: {env: A}\n", "6:9", "no `hosts`", "Add `hosts`"},
        {SECRET "        hosts: [\"@public\"]\n", "6:17", "@public", "each host"},
        {SECRET "        from: {env: A, file: b}\n", "6:15", "exactly one", "one source"},
        {SECRET "        from: {env: A, ttl: 1m}\n", "6:15", "exactly one", "`command`"},
        {SECRET "        as: {header: host}\n", "6:22", "Host header", "X-Api-Key"},
        {SECRET "        as: {header: \"A\\r\\nB\"}\n", "6:22", "header's name", "X-Api-Key"},
        {SECRET "        as: {header: A, prefix: \"a\\n\"}\n", "6:33", "printable", "token"},
        {SECRET "        as: {prefix: a}\n", "6:13", "exactly one", "`header`"},
        {SECRET "        as: {basic: \"a:b\"}\n", "6:21", "no ':'", "user"},
        {SECRET "        as: Bearer\n", "6:13", "bearer", "'bearer'"},
        {PROFILE "    secrets: {a-b: {}}\n", "4:15", "variable's name", "letters"},
    };
    assert_faults(rows, ARRAY_LEN(rows));
}

static void a_value_in_the_wrong_place_is_not_repeated(void **state)
{
    static const char *const texts[] = {
        PROFILE "    secrets: {T: hunter2}\n", SECRET "        from: hunter2\n",
        SECRET "        from: {value: hunter2}\n", SECRET "        from: {env:hunter2}\n",
        ALLOW "        - https://me:hunter2@a.test/\n"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct err e;
        assert_null(policy_parse(slice_str(texts[i]), "p", DOCUMENT_POLICY, &e));
        assert_false(strstr(e.cause, "hunter2") || strstr(e.remedy, "hunter2"));
    }
}

static void size_is_limited(void **state)
{
    AUTO_BUF struct buf text = {.max = MIB(1)};
    buf_printf(&text, "version: 1");
    append_repeated(&text, "\n", POLICY_MAX_SIZE - text.len);
    json_decref(document_from(buf_str(&text), DOCUMENT_POLICY));
    buf_append(&text, "\n", 1);
    assert_fault(buf_slice(&text), "1:1", "at most 256 KiB", "Split");
}

static void a_rule_has_one_spelling_that_reads_back(void **state)
{
    static const char *const rows[][2] = {
        {"A.Test.", "a.test"},
        {"{host: a.test, ports: [443, 80, 80], private: false}", "a.test"},
        {"{host: '*.A.test:22'}", "*.a.test:22"},
        {"{host: '@public', port: 22}", "@public:22"},
        {"NULL", "{host: \"null\"}"},
        {"{host: a.test, port: 1, to: 'localhost:2', private: true}", "a.test:1=127.0.0.1:2"},
        {"a.test:1=[::ffff:10.0.0.1]:2", "a.test:1=10.0.0.1:2"},
        {"a.test:1=[::1]:2", "a.test:1=[::1]:2"},
        {"{host: a.test, ports: [80, 443], to: 'box:db:1'}",
         "{host: a.test, ports: [80, 443], to: \"box:db:1\"}"},
        {"{paths: [\"/%61 '\u00e9/%2a/*\"], methods: [GET, GET], host: a.test, identity: true}",
         "{host: a.test, methods: [GET], paths: [\"/a%20%27%C3%A9/%2A/*\"], identity: true}"},
        {"{host: a.test, max_upload: 1024k, max_download: 1025}",
         "{host: a.test, max_upload: 1M, max_download: 1025}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct err e;
        AUTO_JSON json_t *given = json_string(rows[i][0]);
        AUTO_JSON json_t *rule = rule_read(given, &e);
        AUTO_JSON json_t *text = rule_text(rule);
        AUTO_JSON json_t *again = rule_read(text, &e);
        assert_string_equal(json_string_value(text), rows[i][1]);
        assert_true(json_equal(rule, again));
    }
}

static void a_nul_from_the_api_cuts_no_rule_short(void **state)
{
    struct err e;
    AUTO_JSON json_t *rules =
        json_parse(slice_str("[\"a.test\\u0000.b.test\", {\"host\": \"a.test\\u0000b\"}]"), &e);
    for (size_t i = 0; i < 2; i++) {
        assert_null(rule_read(json_array_get(rules, i), &e));
        assert_error(e, ERR_INVALID, "must be");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_from_another_editor_reads_like_a_clean_one),
        cmocka_unit_test(yaml_beyond_the_strict_subset_is_refused),
        cmocka_unit_test(a_typo_is_an_error_with_the_nearest_spelling),
        cmocka_unit_test(a_bad_rule_is_refused_where_it_stands),
        cmocka_unit_test(a_bad_secret_is_refused_where_it_stands),
        cmocka_unit_test(a_value_in_the_wrong_place_is_not_repeated),
        cmocka_unit_test(size_is_limited),
        cmocka_unit_test(a_rule_has_one_spelling_that_reads_back),
        cmocka_unit_test(a_nul_from_the_api_cuts_no_rule_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
