#include "support.h"

#include "wire/record.h"

static void record_is_taken_only_once_it_is_whole(void **state)
{
    AUTO_BUF struct buf wire = {.max = 20};
    assert_true(record_put(&wire, (struct record){RECORD_STDERR, GIB(4), BYTES("a\0")}));
    assert_false(record_put(&wire, (struct record){RECORD_EXIT, 0, BYTES("{}")}));
    assert_slice(buf_slice(&wire), BYTES("\2\0\0\0\1\0\0\0\0\0\0\0\2a\0"));
    struct record record;
    for (size_t len = 0; len <= wire.len; len++) {
        struct slice in = slice_of(wire.data, len);
        assert_int_equal(record_take(&in, &record), len == wire.len);
        assert_int_equal(in.len, len == wire.len ? 0 : len);
    }
    assert_true(record.kind == RECORD_STDERR && record.offset == GIB(4));
    assert_slice(record.payload, BYTES("a\0"));
}

static int take_header(uint8_t kind, uint32_t payload_len)
{
    AUTO_BUF struct buf wire = {.max = RECORD_HEADER_SIZE};
    buf_append_uint(&wire, 1, kind);
    buf_append_uint(&wire, 8, 0);
    buf_append_uint(&wire, 4, payload_len);
    struct slice in = buf_slice(&wire);
    struct record record;
    return record_take(&in, &record);
}

static void unknown_kinds_and_oversized_payloads_are_refused(void **state)
{
    assert_int_equal(take_header(RECORD_STDOUT, 0), 1);
    assert_int_equal(take_header(0, 0), -1);
    assert_int_equal(take_header(RECORD_ERROR, 0), 1);
    assert_int_equal(take_header(RECORD_ERROR + 1, 0), -1);
    assert_int_equal(take_header(RECORD_STDOUT, RECORD_MAX_PAYLOAD), 0);
    assert_int_equal(take_header(RECORD_STDOUT, RECORD_MAX_PAYLOAD + 1), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(record_is_taken_only_once_it_is_whole),
        cmocka_unit_test(unknown_kinds_and_oversized_payloads_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
