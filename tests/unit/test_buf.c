#include "support.h"

static void slices_never_take_more_than_there_is(void **state)
{
    struct slice in = BYTES("\1\2\3a,,b"), part;
    uint64_t number;
    assert_false(slice_take(&in, SIZE_MAX, &part));
    assert_false(slice_take_uint(&in, 8, &number));
    assert_true(slice_take_uint(&in, 3, &number));
    assert_int_equal(number, 0x010203);
    static const char *const fields[] = {"a", "", "b", ""};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        assert_int_equal(slice_split(&in, ',', &part), i < 2);
        assert_text(part, fields[i]);
    }
}

static void numbers_are_plain_digits_that_fit(void **state)
{
    static const char *const refused[] = {
        "", "+1", "-1", " 1", "1 ", "0x1", "18446744073709551616", "100000000000000000000"};
    uint64_t number;
    assert_true(slice_to_u64(slice_str("018446744073709551615"), &number));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(slice_to_u64(slice_str(refused[i]), &number));
    assert_int_equal(number, UINT64_MAX);
}

static void nul_never_shortens_a_slice(void **state)
{
    char text[4];
    assert_true(slice_to_str(BYTES("abc"), text, sizeof text));
    assert_false(slice_to_str(BYTES("wxyz"), text, sizeof text));
    assert_false(slice_to_str(BYTES("w\0y"), text, sizeof text));
    assert_string_equal(text, "abc");
    AUTO_FREE char *copy = slice_dup(BYTES("abc"));
    assert_string_equal(copy, "abc");
    assert_null(slice_dup(BYTES("a\0")));
    assert_true(slice_equals_nocase(BYTES("aB"), "Ab"));
    assert_false(slice_equals(BYTES("aB"), "Ab"));
    assert_false(slice_equals_nocase(BYTES("a\0"), "a"));
}

static void append_past_the_ceiling_changes_only_the_flag(void **state)
{
    AUTO_BUF struct buf b = {.max = 6};
    assert_string_equal(buf_str(&b), "");
    assert_true(buf_printf(&b, "%d", 1234));
    assert_false(b.overflowed);
    assert_false(buf_append(&b, "abc", 3));
    assert_false(buf_printf(&b, "%s", "abc"));
    assert_null(buf_reserve(&b, SIZE_MAX));
    assert_true(buf_append_uint(&b, 2, 0x4142));
    assert_string_equal(buf_str(&b), "1234AB");
    assert_true(b.overflowed);
    buf_free(&b);
    assert_true(b.max == 6 && b.len == 0 && !b.overflowed);
}

static void queue_keeps_its_order_in_bounded_memory(void **state)
{
    AUTO_BUF struct buf b = {.max = 1000};
    uint8_t written = 0, read = 0;
    for (size_t round = 0; round < 5000; round++) {
        for (size_t i = round * 7 % 400; i > 0 && b.len < b.max; i--)
            assert_true(buf_append_uint(&b, 1, written++));
        size_t count = min_u64(b.len, round * 13 % 390);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(buf_slice(&b).ptr[i], read++);
        buf_consume(&b, count);
        assert_in_range(b.capacity, 0, 2 * b.max + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_never_take_more_than_there_is),
        cmocka_unit_test(numbers_are_plain_digits_that_fit),
        cmocka_unit_test(nul_never_shortens_a_slice),
        cmocka_unit_test(append_past_the_ceiling_changes_only_the_flag),
        cmocka_unit_test(queue_keeps_its_order_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
