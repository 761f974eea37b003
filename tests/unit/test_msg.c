#include "support.h"

#include "wire/msg.h"

static void fields_read_back_in_order(void **state)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_str(&m, 1, "first");
    msg_put_u64(&m, 2, UINT64_MAX - 1);
    msg_put(&m, 1, BYTES("a\0b"));
    msg_put_str(&m, 3, "");
    struct slice all = buf_slice(&m), rest = all, value;
    assert_int_equal(msg_get_u64(all, 2, 7), UINT64_MAX - 1);
    assert_int_equal(msg_get_u64(all, 1, 7), 7);
    assert_true(msg_has(all, 3) && !msg_has(all, 4));
    assert_text(msg_get(all, 4), "");
    char text[6];
    assert_true(msg_get_str(all, 1, text, sizeof text));
    assert_false(msg_get_str(all, 1, text, sizeof text - 1));
    assert_true(msg_next(&rest, 1, &value));
    assert_text(value, "first");
    assert_false(msg_get_str(rest, 1, text, sizeof text));
    assert_true(msg_next(&rest, 1, &value));
    assert_slice(value, BYTES("a\0b"));
    assert_false(msg_next(&rest, 1, &value));
}

static void only_whole_fields_count(void **state)
{
    AUTO_BUF struct buf m = {.max = 30};
    msg_put_str(&m, 1, "abc");
    msg_put_u64(&m, 2, 5);
    msg_put_str(&m, 3, "too long");
    assert_true(m.overflowed);
    assert_int_equal(m.len, 21);
    for (size_t len = 0; len <= m.len; len++) {
        struct slice cut = slice_of(m.data, len);
        assert_int_equal(msg_is_valid(cut), len == 0 || len == 8 || len == 21);
        assert_int_equal(msg_has(cut, 1), len >= 8);
        assert_int_equal(msg_get_u64(cut, 2, 0), len == 21 ? 5 : 0);
    }
    assert_false(msg_is_valid(BYTES("\1\xff\xff\xff\xffx")));
}

static void errors_travel_and_unknown_ones_stay_errors(void **state)
{
    AUTO_BUF struct buf m = {.max = KIB(4)};
    struct err sent, e = {0};
    assert_int_equal(msg_get_err(buf_slice(&m), &e), 0);
    err_set(&sent, &ERR_DISK_FULL, "no room");
    err_remedy(&sent, "Make some.");
    msg_put_err(&m, &sent);
    assert_int_equal(msg_get_err(buf_slice(&m), &e), -1);
    assert_error(e, ERR_DISK_FULL, "no room");
    assert_string_equal(e.remedy, "Make some.");

    AUTO_BUF struct buf odd = {.max = KIB(4)};
    AUTO_FREE char *oversized = mem_format("%02000d", 0);
    msg_put_str(&odd, MSG_ERROR_CODE, oversized);
    msg_put_str(&odd, MSG_ERROR_CAUSE, oversized);
    assert_int_equal(msg_get_err(buf_slice(&odd), &e), -1);
    assert_error(e, ERR_INTERNAL, "no cause");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_read_back_in_order),
        cmocka_unit_test(only_whole_fields_count),
        cmocka_unit_test(errors_travel_and_unknown_ones_stay_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
