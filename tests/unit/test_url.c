#include "support.h"

#include "wire/url.h"

static void every_byte_survives_encoding(void **state)
{
    uint8_t all[256];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (uint8_t)i;
    AUTO_BUF struct buf encoded = {.max = KIB(1)};
    url_encode(&encoded, slice_of(all, sizeof all));
    assert_int_equal(encoded.len, 66 + 190 * 3);
    assert_non_null(strstr(buf_str(&encoded), "%2B%2C-.%2F0"));
    AUTO_BUF struct buf decoded = {.max = sizeof all};
    assert_true(url_decode(&decoded, buf_slice(&encoded), true));
    assert_slice(buf_slice(&decoded), slice_of(all, sizeof all));
    assert_false(url_decode(&decoded, slice_str("x"), true));
}

static void plus_is_a_space_only_in_a_query(void **state)
{
    AUTO_BUF struct buf out = {.max = 64};
    assert_true(url_decode(&out, slice_str("a+%2b%2541"), true));
    assert_true(url_decode(&out, slice_str("b+"), false));
    assert_text(buf_slice(&out), "a +%41b+");
}

static void broken_escapes_are_refused(void **state)
{
    static const char *const broken[] = {"%", "%4", "%4g", "%g4", "%+4", "%%41", "%\x10\x11"};
    AUTO_BUF struct buf out = {.max = 64};
    assert_true(url_decode(&out, slice_str("%4f"), false));
    for (size_t i = 0; i < ARRAY_LEN(broken); i++)
        assert_false(url_decode(&out, slice_str(broken[i]), false));
}

static void query_is_taken_pair_by_pair(void **state)
{
    static const char *const pairs[][2] = {{"a", "1=2"}, {"flag", ""}, {"", "%26"}};
    struct slice query = slice_str("&a=1=2&&flag&=%26&"), name, value;
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        assert_true(url_next_parameter(&query, &name, &value));
        assert_text(name, pairs[i][0]);
        assert_text(value, pairs[i][1]);
    }
    assert_false(url_next_parameter(&query, &name, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_survives_encoding),
        cmocka_unit_test(plus_is_a_space_only_in_a_query),
        cmocka_unit_test(broken_escapes_are_refused),
        cmocka_unit_test(query_is_taken_pair_by_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
