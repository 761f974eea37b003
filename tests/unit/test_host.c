#include "support.h"

#include "wire/host.h"

static struct host_name parsed(const char *text)
{
    struct host_name host;
    struct err e;
    if (host_parse(slice_str(text), &host, &e) < 0)
        fail_msg("%s", e.cause);
    return host;
}

static void spellings_of_one_host_are_equal(void **state)
{
    static const char *const rows[][2] = {{"API.Example.COM.", "api.example.com"},
                                          {"_dmarc.a-b.test", "_dmarc.a-b.test"},
                                          {"XN--Bcher-kva.test", "xn--bcher-kva.test"},
                                          {"192.0.2.1.", "192.0.2.1"},
                                          {"[2001:DB8:0::1]", "2001:db8::1"},
                                          {"1.2.3.4a", "1.2.3.4a"},
                                          {"0xg", "0xg"}};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_string_equal(parsed(rows[i][0]).text, rows[i][1]);
    assert_int_equal(parsed("192.0.2.1.").address.family, ADDRESS_V4);
    assert_int_equal(parsed("1.2.3.4a").address.family, ADDRESS_NONE);
}

static void what_a_resolver_could_read_differently_is_refused(void **state)
{
    static const char *const rows[][2] = {{"", "empty"},
                                          {".", "not a host"},
                                          {"a..b", "not a host"},
                                          {".a", "not a host"},
                                          {"a.b..", "not a host"},
                                          {"-a.b", "not a host"},
                                          {"a b", "not a host"},
                                          {"a\r\n", "not a host"},
                                          {"a%2eb", "not a host"},
                                          {"a\\b", "not a host"},
                                          {"*.a", "not a host"},
                                          {"b\u00fccher.test", "ASCII"},
                                          {"a\u3002b", "ASCII"},
                                          {"a:80", "':'"},
                                          {"::1", "':'"},
                                          {"[::1", "IPv6"},
                                          {"[1.2.3.4]", "IPv6"},
                                          {"[fe80::1%lo]", "IPv6"},
                                          {"127.1", "spelling"},
                                          {"2130706433", "spelling"},
                                          {"0x7F000001", "spelling"},
                                          {"0177.0.0.1", "spelling"},
                                          {"127.0.0.0x1", "spelling"},
                                          {"a.1", "spelling"},
                                          {"1.2.3.4.5", "spelling"},
                                          {"a/b", "URL"},
                                          {"u@a", "URL"}};
    struct host_name host;
    struct err e;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_int_equal(host_parse(slice_str(rows[i][0]), &host, &e), -1);
        assert_error(e, ERR_INVALID, rows[i][1]);
    }
    assert_int_equal(host_parse(BYTES("evil.test\0.good.test"), &host, &e), -1);
}

static void lengths_are_those_of_dns(void **state)
{
    AUTO_BUF struct buf name = {.max = 300};
    struct host_name host;
    struct err e;
    append_repeated(&name, "a", 64);
    assert_int_equal(host_parse(slice_of(name.data, 63), &host, &e), 0);
    assert_int_equal(host_parse(buf_slice(&name), &host, &e), -1);
    buf_consume(&name, name.len);
    append_repeated(&name, "a.", 127);
    assert_int_equal(host_parse(buf_slice(&name), &host, &e), 0);
    assert_int_equal(strlen(host.text), HOST_MAX);
    name.data[name.len - 1] = 'a';
    assert_int_equal(host_parse(buf_slice(&name), &host, &e), -1);
}

static void ports_are_plain_numbers(void **state)
{
    static const char *const good[] = {"a.test", "a.test:1", "a.test:65535", "[::1]", "[::1]:80"};
    static const char *const bad[] = {"a:",  "a:0",   "a:080", "a:65536", "a:+1",   "a:80 ",
                                      ":80", "a:1:2", "::1",   "[::1]:",  "[::1]80"};
    struct host_name host;
    uint16_t port;
    struct err e;
    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        assert_int_equal(host_parse_with_port(slice_str(good[i]), &host, &port, &e), 0);
        assert_string_equal(host_format(&host, port).text, good[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(host_parse_with_port(slice_str(bad[i]), &host, &port, &e), -1);
}

static void a_pasted_url_is_answered_with_its_host_and_nothing_else(void **state)
{
    static const char *const rows[][2] = {{"https://me:hunter2@a.test:8443/x", ": a.test:8443"},
                                          {"a.test?key=hunter2", ": a.test"},
                                          {"https://a.test/hunter2", ": a.test"},
                                          {"https://a.test/@hunter2", ": HOST"},
                                          {"https://me:hunter2/x@a.test", ": HOST"},
                                          {"https://a.test?@hunter2", ": HOST"}};
    struct host_name host;
    uint16_t port;
    struct err e;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_int_equal(host_parse_with_port(slice_str(rows[i][0]), &host, &port, &e), -1);
        assert_non_null(strstr(e.remedy, rows[i][1]));
        assert_false(strstr(e.cause, "hunter2") || strstr(e.remedy, "hunter2"));
    }
}

static void beneath_means_whole_labels(void **state)
{
    static const struct {
        const char *host;
        bool beneath;
    } rows[] = {{"a.corp.test", true},
                {"A.b.Corp.test.", true},
                {"corp.test", false},
                {"evilcorp.test", false},
                {"a.corp.test.evil", false}};
    struct host_name domain = parsed("corp.test");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct host_name host = parsed(rows[i].host);
        assert_int_equal(host_is_beneath(&host, &domain), rows[i].beneath);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_host_are_equal),
        cmocka_unit_test(what_a_resolver_could_read_differently_is_refused),
        cmocka_unit_test(lengths_are_those_of_dns),
        cmocka_unit_test(ports_are_plain_numbers),
        cmocka_unit_test(a_pasted_url_is_answered_with_its_host_and_nothing_else),
        cmocka_unit_test(beneath_means_whole_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
