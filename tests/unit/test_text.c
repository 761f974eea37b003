#include "support.h"

#include "base/text.h"

#define REPLACEMENT "\xef\xbf\xbd"

static void assert_becomes(void (*convert)(struct buf *, struct slice), struct slice bytes,
                           const char *expected)
{
    AUTO_BUF struct buf out = {.max = 4 * bytes.len};
    convert(&out, bytes);
    assert_string_equal(buf_str(&out), expected);
}

static void utf8_is_checked_at_each_boundary(void **state)
{
    static const char *const valid_and_not[][2] = {
        {"\x7f", "\x80"},
        {"\xc2\x80", "\xc1\xbf"},
        {"\xe0\xa0\x80", "\xe0\x9f\xbf"},
        {"\xed\x9f\xbf", "\xed\xa0\x80"},
        {"\xee\x80\x80", "\xed\xbf\xbf"},
        {"\xf0\x90\x80\x80", "\xf0\x8f\xbf\xbf"},
        {"\xf4\x8f\xbf\xbf", "\xf4\x90\x80\x80"},
        {"\xe2\x82\xac", "\xe2\x82"},
        {"\xc3\xa9", "\xc3("},
        {"", "\xf8\x88\x80\x80\x80"},
    };
    for (size_t i = 0; i < ARRAY_LEN(valid_and_not); i++) {
        assert_true(text_is_utf8(slice_str(valid_and_not[i][0])));
        assert_false(text_is_utf8(slice_str(valid_and_not[i][1])));
    }
}

static void repair_replaces_only_invalid_bytes(void **state)
{
    assert_becomes(text_repair_utf8, BYTES("\xff\xc3\xa9\n\xe2\x82"),
                   REPLACEMENT "\xc3\xa9\n" REPLACEMENT REPLACEMENT);
}

static void escaping_leaves_nothing_that_steers_a_terminal(void **state)
{
    assert_becomes(text_escape, BYTES("caf\xc3\xa9 \xf0\x9f\x90\x87"),
                   "caf\xc3\xa9 \xf0\x9f\x90\x87");
    assert_becomes(text_escape, BYTES("\x1b[2J\n\t\r\0\x7f"), "\\x1b[2J\\n\\t\\r\\x00\\x7f");
    assert_becomes(text_escape, BYTES("\xc2\x9b\x9b"), "\\xc2\\x9b\\x9b");
    assert_becomes(text_escape, BYTES("\xe2\x80\xae\xe2\x80\xac"),
                   "\\xe2\\x80\\xae\\xe2\\x80\\xac");
}

static void base64_matches_the_standard_both_ways(void **state)
{
    static const char *const pairs[][2] = {
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"foo\xfb\xff", "Zm9v+/8="}};
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        assert_becomes(text_base64_encode, slice_str(pairs[i][0]), pairs[i][1]);
        AUTO_BUF struct buf out = {.max = 16};
        assert_true(text_base64_decode(&out, slice_str(pairs[i][1])));
        assert_text(buf_slice(&out), pairs[i][0]);
    }
}

static void other_base64_spellings_are_refused(void **state)
{
    static const char *const refused[] = {
        "Zg", "Zg=", "Z===", "====", "Zg=v", "Zg==Zg==", "Zm9v\n", "-_8="};
    AUTO_BUF struct buf out = {.max = 64};
    assert_true(text_base64_decode(&out, BYTES("Zm9v")));
    assert_false(text_base64_decode(&out, BYTES("Zm9\0")));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(text_base64_decode(&out, slice_str(refused[i])));
}

static void only_one_final_line_end_is_dropped(void **state)
{
    static const char *const cases[][2] = {{"", ""},        {"\n", ""},     {"a\n", "a"},
                                           {"a\r\n", "a"},  {"a\r", "a\r"}, {"a\n\n", "a\n"},
                                           {"a\nb", "a\nb"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_true(slice_equals(text_without_line_end(slice_str(cases[i][0])), cases[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf8_is_checked_at_each_boundary),
        cmocka_unit_test(repair_replaces_only_invalid_bytes),
        cmocka_unit_test(escaping_leaves_nothing_that_steers_a_terminal),
        cmocka_unit_test(base64_matches_the_standard_both_ways),
        cmocka_unit_test(other_base64_spellings_are_refused),
        cmocka_unit_test(only_one_final_line_end_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
