#include "support.h"

#include "base/text.h"
#include "wire/websocket.h"

#define KEY "dGhlIHNhbXBsZSBub25jZQ=="

static int open_with(const char *upgrade, const char *version, const char *key, const char *more,
                     struct websocket_challenge *out)
{
    struct err e;
    struct http_head head;
    AUTO_FREE char *text = mem_format("GET / HTTP/1.1\r\nHost: a\r\nUpgrade: %s\r\n"
                                      "Connection: keep-alive, Upgrade\r\n%s"
                                      "Sec-WebSocket-Version: %s\r\nSec-WebSocket-Key: %s\r\n\r\n",
                                      upgrade, more, version, key);
    struct slice in = slice_str(text);
    assert_int_equal(http_take_request(&in, &head, &e), 1);
    return websocket_read_opening(&head, out, &e);
}

static void only_a_whole_opening_is_accepted(void **state)
{
    struct websocket_challenge challenge;
    assert_int_equal(open_with("WebSocket", "13", KEY, "", &challenge), 0);
    assert_string_equal(challenge.text, KEY "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    assert_int_equal(open_with("h2c", "13", KEY, "", &challenge), -1);
    assert_int_equal(open_with("websocket", "8", KEY, "", &challenge), -1);
    assert_int_equal(open_with("websocket", "13", "c2hvcnQ=", "", &challenge), -1);
    assert_int_equal(open_with("websocket", "13", KEY, "Content-Length: 1\r\n", &challenge), -1);
}

static void a_frame_is_taken_only_once_it_is_whole(void **state)
{
    struct slice wire = BYTES("\x01\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
    AUTO_BUF struct buf payload = {.max = 5};
    struct websocket_frame frame;
    buf_printf(&payload, "old");
    for (size_t len = 0; len <= wire.len; len++) {
        struct slice in = slice_of(wire.ptr, len);
        assert_int_equal(websocket_take(&in, &frame, &payload, &(struct err){0}), len == wire.len);
        assert_int_equal(in.len, len == wire.len ? 0 : len);
    }
    assert_true(frame.opcode == WEBSOCKET_TEXT && !frame.is_final);
    assert_text(buf_slice(&payload), "Hello");
}

static int take(struct slice in, struct err *e)
{
    AUTO_BUF struct buf payload = {.max = 200};
    return websocket_take(&in, &(struct websocket_frame){0}, &payload, e);
}

static void a_bad_frame_is_refused_by_its_head(void **state)
{
    struct err e;
    assert_int_equal(take(BYTES("\x89\xfd"), &e), 0);
    assert_int_equal(take(BYTES("\x82\xfe\x00\xc8"), &e), 0);
    const struct {
        struct slice head;
        const char *cause;
    } cases[] = {
        {BYTES("\x82\x00"), "no mask"},        {BYTES("\xc2\x80"), "unknown kind"},
        {BYTES("\x83\x80"), "unknown kind"},   {BYTES("\x8b\x80"), "unknown kind"},
        {BYTES("\x09\x80"), "split"},          {BYTES("\x89\xfe"), "too long"},
        {BYTES("\x82\xfe\x00\x7d"), "padded"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(take(cases[i].head, &e), -1);
        assert_error(e, ERR_INVALID, cases[i].cause);
    }
    assert_int_equal(take(BYTES("\x82\xfe\x00\xc9"), &e), -1);
    assert_int_equal(take(BYTES("\x82\xff\xff\xff\xff\xff\xff\xff\xff\xff"), &e), -1);
    assert_error(e, ERR_TOO_LARGE, "at most 200 bytes");
}

static void assert_head(size_t len, struct slice head)
{
    static const uint8_t zeros[65536];
    AUTO_BUF struct buf out = {.max = head.len + len - 1};
    assert_false(websocket_put(&out, WEBSOCKET_BINARY, slice_of(zeros, len)));
    assert_int_equal(out.len, 0);
    out.max++;
    assert_true(websocket_put(&out, WEBSOCKET_BINARY, slice_of(zeros, len)));
    assert_slice(slice_of(out.data, out.len - len), head);
}

static void a_length_is_written_in_its_shortest_form(void **state)
{
    assert_head(125, BYTES("\x82\x7d"));
    assert_head(126, BYTES("\x82\x7e\x00\x7e"));
    assert_head(65535, BYTES("\x82\x7e\xff\xff"));
    assert_head(65536, BYTES("\x82\x7f\0\0\0\0\0\x01\0\0"));
}

static void a_reason_for_closing_is_cut_between_characters(void **state)
{
    AUTO_BUF struct buf reason = {.max = 512}, out = {.max = 512};
    buf_printf(&reason, "x\xff");
    append_repeated(&reason, "\xe2\x98\x83", 100);
    assert_true(websocket_put_close(&out, WEBSOCKET_SERVER_ERROR, buf_str(&reason)));
    assert_slice(slice_of(out.data, 8), BYTES("\x88\x7b\x03\xf3x\xef\xbf\xbd"));
    assert_true(text_is_utf8(slice_of(out.data + 4, out.len - 4)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_opening_is_accepted),
        cmocka_unit_test(a_frame_is_taken_only_once_it_is_whole),
        cmocka_unit_test(a_bad_frame_is_refused_by_its_head),
        cmocka_unit_test(a_length_is_written_in_its_shortest_form),
        cmocka_unit_test(a_reason_for_closing_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
