#include "support.h"

#include "wire/dns.h"

#define HEAD(flags, questions, answers, additional)                                                \
    "\x12\x34" flags "\0" questions "\0" answers "\0\0\0" additional
#define QUERY HEAD("\1\x20", "\1", "\0", "\0")
#define QUERY_WITH_EDNS HEAD("\1\0", "\1", "\0", "\1")
#define NAME "\3aPi\4TesT\0"
#define TYPE_A "\0\1\0\1"
#define TYPE_PTR "\0\x0c\0\1"
#define COOKIE(version) "\0\0\x29\x10\0\0" version "\x80\0\0\x0c\0\x0a\0\x08ggggghhh"
#define OUR_EDNS(high_code) "\0\0\x29\x04\xd0" high_code "\0\0\0\0\0"

static struct dns_query parsed(struct slice packet, enum dns_code expected)
{
    struct dns_query query = {0};
    assert_int_equal(dns_parse(packet, &query), expected);
    return query;
}

static void an_answer_repeats_the_question_in_its_own_case(void **state)
{
    struct dns_query query = parsed(BYTES(QUERY NAME TYPE_A), DNS_OK);
    assert_string_equal(query.name, "aPi.TesT");
    assert_int_equal(query.type, DNS_A);
    AUTO_BUF struct buf out = {.max = DNS_MAX_ANSWER};
    dns_answer_address(&out, &query, 0xc6130102);
    assert_slice(buf_slice(&out), BYTES(HEAD("\x85\x80", "\1", "\1", "\0") NAME TYPE_A
                                        "\xc0\x0c" TYPE_A "\0\0\0\0\0\4\xc6\x13\1\2"));
}

static void edns_is_answered_in_kind_without_its_options(void **state)
{
    struct dns_query query = parsed(BYTES(QUERY_WITH_EDNS NAME TYPE_A COOKIE("\0")), DNS_OK);
    AUTO_BUF struct buf out = {.max = DNS_MAX_ANSWER};
    dns_answer_empty(&out, &query, DNS_NO_SUCH_NAME);
    assert_slice(buf_slice(&out),
                 BYTES(HEAD("\x85\x83", "\1", "\0", "\1") NAME TYPE_A OUR_EDNS("\0")));

    query = parsed(BYTES(QUERY_WITH_EDNS NAME TYPE_A COOKIE("\1")), DNS_BAD_VERSION);
    buf_free(&out);
    dns_answer_empty(&out, &query, DNS_BAD_VERSION);
    assert_slice(buf_slice(&out),
                 BYTES(HEAD("\x85\x80", "\1", "\0", "\1") NAME TYPE_A OUR_EDNS("\1")));
}

static void a_reverse_answer_holds_the_name(void **state)
{
    struct dns_query query = parsed(BYTES(QUERY NAME TYPE_PTR), DNS_OK);
    AUTO_BUF struct buf out = {.max = DNS_MAX_ANSWER};
    dns_answer_name(&out, &query, "x.test");
    assert_slice(buf_slice(&out), BYTES(HEAD("\x85\x80", "\1", "\1", "\0") NAME TYPE_PTR
                                        "\xc0\x0c" TYPE_PTR "\0\0\0\0\0\x08\1x\4test\0"));
}

static void odd_bytes_cannot_pass_for_a_host(void **state)
{
    assert_string_equal(parsed(BYTES(QUERY "\6x.test\0" TYPE_A), DNS_OK).name, "x?test");
    assert_string_equal(parsed(BYTES(QUERY "\5x\0 \n\xff\1_\0" TYPE_A), DNS_OK).name, "x????._");
    assert_string_equal(parsed(BYTES(QUERY "\0" TYPE_A), DNS_OK).name, "");
}

static enum dns_code parse_labels(size_t full_labels, size_t last_len)
{
    char letters[64];
    memset(letters, 'x', sizeof letters);
    AUTO_BUF struct buf packet = {.max = DNS_MAX_QUERY};
    buf_append(&packet, QUERY, sizeof QUERY - 1);
    for (size_t i = 0; i <= full_labels; i++) {
        size_t len = i < full_labels ? 63 : last_len;
        buf_append_uint(&packet, 1, len);
        buf_append(&packet, letters, len);
    }
    buf_append(&packet, "\0" TYPE_A, 5);
    struct dns_query query;
    return dns_parse(buf_slice(&packet), &query);
}

static void names_and_labels_have_their_limits(void **state)
{
    assert_int_equal(parse_labels(0, 63), DNS_OK);
    assert_int_equal(parse_labels(0, 64), DNS_MALFORMED);
    assert_int_equal(parse_labels(3, 61), DNS_OK);
    assert_int_equal(parse_labels(3, 62), DNS_MALFORMED);
}

static void what_is_not_a_plain_query_is_refused(void **state)
{
    parsed(BYTES(HEAD("\x81\0", "\1", "\0", "\0") NAME TYPE_A), DNS_IGNORE);
    parsed(BYTES(HEAD("\x28\0", "\1", "\0", "\0") NAME TYPE_A), DNS_NOT_IMPLEMENTED);
    parsed(BYTES(QUERY NAME "\0\x10\0\3"), DNS_NOT_IMPLEMENTED);
    parsed(BYTES(HEAD("\1\0", "\2", "\0", "\0") NAME TYPE_A NAME TYPE_A), DNS_MALFORMED);
    parsed(BYTES(HEAD("\1\0", "\1", "\1", "\0") NAME TYPE_A), DNS_MALFORMED);
    parsed(BYTES(QUERY_WITH_EDNS NAME TYPE_A NAME TYPE_A "\0\0\0\0\0\0"), DNS_MALFORMED);

    struct dns_query query = parsed(BYTES(QUERY "\xc0\x0c" TYPE_A), DNS_MALFORMED);
    AUTO_BUF struct buf out = {.max = DNS_MAX_ANSWER};
    dns_answer_empty(&out, &query, DNS_MALFORMED);
    assert_slice(buf_slice(&out), BYTES(HEAD("\x85\x81", "\0", "\0", "\0")));
}

static void a_query_cut_anywhere_is_refused(void **state)
{
    struct slice whole = BYTES(QUERY_WITH_EDNS NAME TYPE_A COOKIE("\0"));
    for (size_t len = 0; len < whole.len; len++)
        parsed(slice_of(whole.ptr, len), len < 12 ? DNS_IGNORE : DNS_MALFORMED);
    parsed(whole, DNS_OK);
}

static void domains_match_whole_labels(void **state)
{
    assert_true(dns_is_within("LocalHost", "localhost"));
    assert_true(dns_is_within("app.localhost", "localhost"));
    assert_false(dns_is_within("notlocalhost", "localhost"));
    assert_false(dns_is_within("localhost.test", "localhost"));
    assert_false(dns_is_within("host", "localhost"));
}

static void reverse_names_give_their_address(void **state)
{
    static const char *const others[] = {
        "0.19.198.in-addr.arpa",  "1.2.0.19.198.in-addr.arpa", "256.0.19.198.in-addr.arpa",
        "2..19.198.in-addr.arpa", "2.0.19.198.ip6.arpa",       "2.0.19.198",
    };
    uint32_t address = 0;
    assert_true(dns_reverse_address("2.0.19.198.IN-ADDR.arpa", &address));
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_false(dns_reverse_address(others[i], &address));
    assert_int_equal(address, 0xc6130002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_repeats_the_question_in_its_own_case),
        cmocka_unit_test(edns_is_answered_in_kind_without_its_options),
        cmocka_unit_test(a_reverse_answer_holds_the_name),
        cmocka_unit_test(odd_bytes_cannot_pass_for_a_host),
        cmocka_unit_test(names_and_labels_have_their_limits),
        cmocka_unit_test(what_is_not_a_plain_query_is_refused),
        cmocka_unit_test(a_query_cut_anywhere_is_refused),
        cmocka_unit_test(domains_match_whole_labels),
        cmocka_unit_test(reverse_names_give_their_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
