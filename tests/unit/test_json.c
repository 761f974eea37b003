#include "support.h"

#include "json/json.h"

static void assert_written(json_t *owned, const char *expected)
{
    AUTO_JSON json_t *value = owned;
    AUTO_BUF struct buf out = {.max = KIB(1)};
    json_write(&out, value);
    assert_string_equal(buf_str(&out), expected);
}

static void ambiguous_json_is_refused(void **state)
{
    static const char *const allowed_and_not[][2] = {
        {"{\"a\":1,\"b\":2}", "{\"a\":1,\"\\u0061\":2}"},
        {"[\"\xc3\xa9\"]", "[\"\xff\"]"},
        {"[\"\xf0\x9f\x90\x87\"]", "[\"\\ud83d\"]"},
        {"[\"a\\u0000b\"]", "{\"a\\u0000b\":1}"},
        {"[9007199254740993]", "[18446744073709551616]"},
        {"[0.1]", "[NaN]"},
        {"{}", "{}{}"},
        {"[1]", "1"},
        {"[]", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(allowed_and_not); i++) {
        struct err e = {0};
        assert_written(json_parse(slice_str(allowed_and_not[i][0]), &e), allowed_and_not[i][0]);
        assert_null(json_parse(slice_str(allowed_and_not[i][1]), &e));
        assert_error(e, ERR_INVALID, "invalid JSON");
    }
}

static void cut_or_endlessly_nested_json_is_refused(void **state)
{
    struct slice text = slice_str("{\"a\":[1,\"b\",{}]}");
    struct err e;
    for (size_t len = 0; len <= text.len; len++) {
        AUTO_JSON json_t *value = json_parse(slice_of(text.ptr, len), &e);
        assert_int_equal(value != NULL, len == text.len);
    }
    AUTO_BUF struct buf deep = {.max = MIB(1)};
    append_repeated(&deep, "[", 100000);
    append_repeated(&deep, "]", 100000);
    assert_null(json_parse(buf_slice(&deep), &e));
}

static void any_bytes_become_valid_json(void **state)
{
    assert_written(json_lossy(BYTES("")), "\"\"");
    assert_written(json_lossy(BYTES("\xff\0")), "\"\xef\xbf\xbd\\u0000\"");
    assert_written(json_base64(BYTES("\xff")), "\"/w==\"");
    assert_written(json_exact(BYTES("a\n")), "\"a\\n\"");
    assert_written(json_exact(BYTES("\xff")), "{\"base64\":\"/w==\"}");
}

static void errors_travel_and_nonsense_stays_an_error(void **state)
{
    struct err sent, e;
    err_set(&sent, &ERR_NOT_FOUND, "no \xff");
    err_remedy(&sent, "100%% sure?");
    AUTO_JSON json_t *body = json_from_err(&sent);
    assert_int_equal(json_to_err(body, &e), -1);
    assert_error(e, ERR_NOT_FOUND, "no \xef\xbf\xbd");
    assert_string_equal(e.remedy, "100% sure?");
    assert_int_equal(json_to_err(NULL, &e), -1);
    assert_error(e, ERR_INTERNAL, "no sense");
}

static void output_is_joined_and_its_loss_is_counted(void **state)
{
    struct capture output[2] = {0};
    capture_add(&output[0], BYTES("hi"));
    json_t *small = json_object();
    json_add_output(small, output, true);
    assert_written(small,
                   "{\"stdout\":\"aGk=\",\"stderr\":\"\",\"truncated\":false,\"dropped_bytes\":0}");

    AUTO_FREE uint8_t *flood = mem_zalloc(2 * CAPTURE_HALF + 5);
    capture_add(&output[1], slice_of(flood, 2 * CAPTURE_HALF + 5));
    AUTO_JSON json_t *large = json_object();
    json_add_output(large, output, false);
    assert_string_equal(json_text_at(large, "stdout", ""), "hi");
    assert_int_equal(json_string_length(json_object_get(large, "stderr")), 2 * CAPTURE_HALF);
    assert_true(json_is_true(json_object_get(large, "truncated")));
    assert_int_equal(json_integer_value(json_object_get(large, "dropped_bytes")), 5);
    capture_free(&output[0]);
    capture_free(&output[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ambiguous_json_is_refused),
        cmocka_unit_test(cut_or_endlessly_nested_json_is_refused),
        cmocka_unit_test(any_bytes_become_valid_json),
        cmocka_unit_test(errors_travel_and_nonsense_stays_an_error),
        cmocka_unit_test(output_is_joined_and_its_loss_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
