#include "support.h"

#include "wire/frame.h"

static const uint8_t ZEROS[FRAME_MAX_SIZE];

static void frame_is_taken_only_once_it_is_whole(void **state)
{
    AUTO_BUF struct buf wire = {.max = 64};
    assert_true(frame_put(&wire, (struct frame){FRAME_DATA, 1, 0xfffffffe, BYTES("\0hi\xa5")}));
    struct frame frame;
    for (size_t len = 0; len < wire.len; len++) {
        struct slice in = slice_of(wire.data, len);
        assert_int_equal(frame_take(&in, &frame), FRAME_MORE);
        assert_int_equal(in.len, len);
    }
    assert_true(frame_put_credit(&wire, 7, 0x01020304));
    struct slice in = buf_slice(&wire);
    assert_int_equal(frame_take(&in, &frame), FRAME_OK);
    assert_true(frame.type == FRAME_DATA && frame.lane == 1 && frame.stream == 0xfffffffe);
    assert_slice(frame.payload, BYTES("\0hi\xa5"));
    assert_int_equal(frame_take(&in, &frame), FRAME_OK);
    assert_true(frame.type == FRAME_CREDIT && frame.stream == 7 && in.len == 0);
    assert_slice(frame.payload, BYTES("\1\2\3\4"));
}

static enum frame_status status_of(enum frame_type type, size_t payload_len)
{
    AUTO_BUF struct buf wire = {.max = FRAME_MAX_SIZE};
    assert_true(frame_put(&wire, (struct frame){type, 0, 1, slice_of(ZEROS, payload_len)}));
    struct slice in = buf_slice(&wire);
    struct frame frame;
    return frame_take(&in, &frame);
}

static void payload_must_suit_the_type(void **state)
{
    static const struct {
        enum frame_type type;
        size_t allowed, refused;
    } rows[] = {
        {FRAME_DATA, 1, 0},   {FRAME_DATA, FRAME_MAX_DATA, FRAME_MAX_DATA + 1},
        {FRAME_CREDIT, 4, 3}, {FRAME_EOF, 0, 1},
        {FRAME_CANCEL, 0, 1}, {FRAME_HELLO, 5, 4},
        {FRAME_OPEN, 5, 6},   {FRAME_REPLY, 0, 1},
        {FRAME_CLOSE, 10, 9},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_int_equal(status_of(rows[i].type, rows[i].allowed), FRAME_OK);
        assert_int_equal(status_of(rows[i].type, rows[i].refused), FRAME_BAD);
    }
}

static void bad_type_length_or_end_is_refused_at_once(void **state)
{
    const struct slice waiting_and_bad[][2] = {
        {BYTES("\10"), BYTES("\11")},
        {BYTES("\2\0\0\0\0\1\0\4\0\0"), BYTES("\2\0\0\0\0\1\0\4\0\1")},
        {BYTES("\5\0\0\0\0\1\0\0\0\0"), BYTES("\5\0\0\0\0\1\0\0\0\0\xa4")},
    };
    for (size_t i = 0; i < ARRAY_LEN(waiting_and_bad); i++) {
        struct slice waiting = waiting_and_bad[i][0], bad = waiting_and_bad[i][1];
        struct frame frame;
        assert_int_equal(frame_take(&waiting, &frame), FRAME_MORE);
        assert_int_equal(frame_take(&bad, &frame), FRAME_BAD);
    }
}

static void frame_is_written_whole_or_not_at_all(void **state)
{
    AUTO_BUF struct buf small = {.max = FRAME_HEADER_SIZE + 2};
    assert_false(frame_put(&small, (struct frame){FRAME_DATA, 0, 1, BYTES("xx")}));
    assert_int_equal(small.len, 0);
    assert_true(frame_put(&small, (struct frame){FRAME_DATA, 0, 1, BYTES("x")}));
    AUTO_BUF struct buf large = {.max = MIB(1)};
    assert_false(frame_put(
        &large, (struct frame){FRAME_OPEN, 0, 1, slice_of(ZEROS, FRAME_MAX_PAYLOAD + 1)}));
}

static void assert_hello_comes_first(struct slice torn)
{
    AUTO_BUF struct buf wire = {.max = MIB(1)};
    buf_append(&wire, torn.ptr, torn.len);
    buf_append(&wire, ZEROS, sizeof ZEROS);
    frame_put(&wire, (struct frame){FRAME_HELLO, 0, 0, BYTES("\1\0\0\0\1n")});
    struct slice in = buf_slice(&wire);
    struct frame frame;
    enum frame_status status = FRAME_PADDING;
    while (status == FRAME_PADDING)
        status = frame_take(&in, &frame);
    assert_int_equal(status, FRAME_OK);
    assert_int_equal(frame.type, FRAME_HELLO);
    assert_int_equal(in.len, 0);
}

static void frame_torn_at_any_byte_is_dropped_before_hello(void **state)
{
    /* The payload is itself frames, which must never surface. */
    AUTO_BUF struct buf inner = {.max = 300};
    while (frame_put_credit(&inner, 1, FRAME_END))
        continue;
    AUTO_BUF struct buf wire = {.max = MIB(1)};
    frame_put(&wire, (struct frame){FRAME_DATA, 1, 0x01020304, buf_slice(&inner)});
    for (size_t len = 0; len < wire.len; len++)
        assert_hello_comes_first(slice_of(wire.data, len));

    buf_free(&wire);
    frame_put(&wire, (struct frame){FRAME_OPEN, 1, 1, slice_of(ZEROS, FRAME_MAX_PAYLOAD)});
    for (size_t len = 0; len <= FRAME_HEADER_SIZE + 1; len++)
        assert_hello_comes_first(slice_of(wire.data, len));
    assert_hello_comes_first(slice_of(wire.data, wire.len - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_is_taken_only_once_it_is_whole),
        cmocka_unit_test(payload_must_suit_the_type),
        cmocka_unit_test(bad_type_length_or_end_is_refused_at_once),
        cmocka_unit_test(frame_is_written_whole_or_not_at_all),
        cmocka_unit_test(frame_torn_at_any_byte_is_dropped_before_hello),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
