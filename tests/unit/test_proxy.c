#include "support.h"

#include "gate/proxy.h"

static struct proxy proxy;
static const char *why;

static int choose(const char *url, const char *no_proxy, const char *destination)
{
    struct host_name host;
    uint16_t port;
    assert_int_equal(host_parse_with_port(slice_str(destination), &host, &port, &(struct err){0}),
                     0);
    AUTO_JSON json_t *upstream = json_pack("{ss ss}", "https_proxy", url, "no_proxy", no_proxy);
    assert_int_equal(proxy_choose(upstream, true, &host, port, &proxy, &why), 0);
    return proxy_choose(upstream, false, &host, port, &proxy, &why);
}

static void a_proxy_is_read_in_its_usual_forms(void **state)
{
    const struct {
        const char *url, *place, *authorization;
    } forms[] = {
        {"http://proxy.test:3128", "proxy.test:3128", ""},
        {"HTTP://Proxy.Test/", "proxy.test:80", ""},
        {"proxy.test:8080", "proxy.test:8080", ""},
        {"http://[2001:db8::1]:3128/", "[2001:db8::1]:3128", ""},
        {"http://ann:p%40ss@proxy.test:1", "proxy.test:1", "Basic YW5uOnBAc3M="},
        {"http://ann:p@ss@proxy.test:1", "proxy.test:1", "Basic YW5uOnBAc3M="},
        {"http://ann@proxy.test:1", "proxy.test:1", "Basic YW5uOg=="},
    };
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        assert_int_equal(choose(forms[i].url, "", "api.test:443"), 1);
        assert_string_equal(host_format(&proxy.host, proxy.port).text, forms[i].place);
        assert_string_equal(proxy.authorization, forms[i].authorization);
    }
}

static void an_unusable_proxy_is_an_error_that_quotes_no_password(void **state)
{
    const char *const urls[] = {"https://ann:hunter2@proxy.test", "socks5://ann:hunter2@proxy.test",
                                "http://ann:hunter2%@proxy.test", "http://ann:hunter2", "http://"};
    for (size_t i = 0; i < ARRAY_LEN(urls); i++) {
        assert_int_equal(choose(urls[i], "", "api.test:443"), -1);
        assert_null(strstr(why, "hunter2"));
    }
}

static void no_proxy_takes_its_usual_forms(void **state)
{
    const struct {
        const char *list, *exempt, *proxied;
    } cases[] = {
        {"", "localhost:80", "a.test:80"},
        {"", "127.0.0.2:80", "192.0.2.1:80"},
        {"corp.test", "corp.test:80", "xcorp.test:80"},
        {"corp.test", "a.b.corp.test:80", "corp.test.example:80"},
        {".Corp.Test.", "a.corp.test:80", "test:80"},
        {"*.corp.test", "a.corp.test:80", "acorp.test:80"},
        {"a.test:8443", "a.test:8443", "a.test:443"},
        {" x.test , bad!,,\ty.test z.test", "z.test:80", "w.test:80"},
        {"192.0.2.1", "192.0.2.1:80", "192.0.2.10:80"},
        {"192.0.2.64/27", "192.0.2.95:80", "192.0.2.96:80"},
        {"192.0.2.0/33,192.0.2.7/32", "192.0.2.7:80", "192.0.2.0:80"},
        {"2001:db8::1", "[2001:db8::1]:80", "[2001:db8::2]:80"},
        {"2001:db8::/64", "[2001:db8::9]:80", "[2001:db8:1::9]:80"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(choose("proxy.test:1", cases[i].list, cases[i].exempt), 0);
        assert_int_equal(choose("proxy.test:1", cases[i].list, cases[i].proxied), 1);
    }
    assert_int_equal(choose("proxy.test:1", "*", "a.test:80"), 0);
}

static void an_answer_counts_once_its_head_is_whole(void **state)
{
    assert_int_equal(proxy_answer_status(BYTES("HTTP/1.1 200 OK\r\nVia: a\r\n")), 0);
    assert_int_equal(proxy_answer_status(BYTES("HTTP/1.1 200 OK\r\nVia: a\r\n\r\n")), 200);
    assert_int_equal(proxy_answer_status(BYTES("HTTP/1.0 407\n\n")), 407);
    assert_int_equal(proxy_answer_status(BYTES("SSH-2.0-a\r\n\r\n")), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_proxy_is_read_in_its_usual_forms),
        cmocka_unit_test(an_unusable_proxy_is_an_error_that_quotes_no_password),
        cmocka_unit_test(no_proxy_takes_its_usual_forms),
        cmocka_unit_test(an_answer_counts_once_its_head_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
