#include "support.h"

#include "wire/http.h"

static const struct http_body CHUNKED = {.framing = HTTP_BODY_CHUNKED};

struct outcome {
    int result;
    bool done;
    size_t left;
    char content[64];
    struct err e;
};

static struct outcome read_split(struct http_body body, struct slice text, size_t at)
{
    struct outcome out = {0};
    struct slice pieces[] = {slice_of(text.ptr, at), slice_of(text.ptr + at, text.len - at)};
    for (size_t i = 0; i < ARRAY_LEN(pieces) && out.result == 0; i++) {
        struct slice content;
        while ((out.result = http_body_take(&body, &pieces[i], &content, &out.e)) == 1) {
            assert_in_range(content.len, 1, sizeof out.content - strlen(out.content) - 1);
            memcpy(out.content + strlen(out.content), content.ptr, content.len);
        }
        out.left += pieces[i].len;
    }
    out.done = body.done;
    return out;
}

static void assert_body(struct http_body body, const char *text, const char *content, size_t left)
{
    for (size_t at = 0; at <= strlen(text); at++) {
        struct outcome out = read_split(body, slice_str(text), at);
        assert_int_equal(out.result, 0);
        assert_int_equal(out.done, body.framing != HTTP_BODY_UNTIL_CLOSE);
        assert_string_equal(out.content, content);
        assert_int_equal(out.left, left);
    }
}

static void each_framing_ends_at_the_same_byte_for_any_split(void **state)
{
    assert_body((struct http_body){.remaining = 5}, "helloNEXT", "hello", 4);
    assert_body((struct http_body){.done = true}, "NEXT", "", 4);
    assert_body((struct http_body){.framing = HTTP_BODY_UNTIL_CLOSE}, "0\r\n\r\n", "0\r\n\r\n", 0);
    assert_body(CHUNKED, "2\r\n\r\n\r\nA;x=1\r\n0123456789\r\n0\r\nSum: 1\r\nB:\r\n\r\nNEXT",
                "\r\n0123456789", 4);
}

static void malformed_chunks_are_refused_at_once(void **state)
{
    static const char plain[] = "1\r\nx\r\n0\r\n\r\n";
    static const struct {
        const char *allowed, *refused, *cause;
    } rows[] = {
        {plain, "1\n", "size"},
        {plain, "1\rx", "size"},
        {plain, "0x", "size"},
        {plain, "+", "size"},
        {plain, "1 ", "size"},
        {plain, "\r", "size"},
        {plain, "1\r\nx\r\n;", "size"},
        {plain, "8000000000000000", "size"},
        {"0000000000000001\r\nx\r\n0\r\n\r\n", "00000000000000001", "size"},
        {"1;a=b\r\nx\r\n0;c\r\n\r\n", "1;a\n", "extensions"},
        {"1;a=\"b\\\";\"\r\nx\r\n0\r\n\r\n", "1;a=\"b\\\"\r", "extensions"},
        {plain, "1\r\nxy", "content"},
        {plain, "1\r\nx\n", "content"},
        {plain, "1\r\nx\ry", "content"},
        {plain, "0\r\n\n", "trailers"},
        {plain, "0\r\n\rx", "trailers"},
        {"1\r\nx\r\n0\r\nA: b\r\n\r\n", "0\r\nA: b\n", "trailers"},
        {plain, "0\r\nA: b\r\n ", "trailers"},
        {plain, "0\r\nGET ", "trailers"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_body(CHUNKED, rows[i].allowed, "x", 0);
        struct slice text = slice_str(rows[i].refused);
        assert_int_equal(read_split(CHUNKED, slice_of(text.ptr, text.len - 1), 0).result, 0);
        for (size_t at = 0; at <= text.len; at++) {
            struct outcome out = read_split(CHUNKED, text, at);
            assert_int_equal(out.result, -1);
            assert_error(out.e, ERR_BAD_HTTP, rows[i].cause);
        }
    }
}

static void extensions_and_trailers_share_one_budget(void **state)
{
    for (size_t over = 0; over <= 1; over++) {
        AUTO_BUF struct buf text = {.max = MIB(1)};
        append_repeated(&text, "1;", 1);
        append_repeated(&text, "e", HTTP_MAX_CHUNK_EXTRAS / 2 - 1 + over);
        append_repeated(&text, "\r\nx\r\n0\r\n", 1);
        append_repeated(&text, "A:b\r\n", HTTP_MAX_CHUNK_EXTRAS / 2 / 4);
        append_repeated(&text, "\r\n", 1);
        struct outcome out = read_split(CHUNKED, buf_slice(&text), 100);
        assert_int_equal(out.done, !over);
        assert_ptr_equal(out.e.kind, over ? &ERR_HEAD_TOO_LARGE : NULL);
    }
}

static void chunks_are_written_whole_or_not_at_all(void **state)
{
    AUTO_BUF struct buf out = {.max = 27};
    assert_true(http_put_chunk(&out, slice_str("")));
    assert_true(http_put_chunk(&out, slice_str("0123456789abcdef")));
    assert_false(http_put_chunk(&out, slice_str("x")));
    assert_true(http_put_last_chunk(&out));
    assert_text(buf_slice(&out), "10\r\n0123456789abcdef\r\n0\r\n\r\n");
}

static void trailers_are_collected_for_any_split(void **state)
{
    struct slice text = slice_str("1;e\r\nx\r\n0;f\r\nSum:  1 \r\nB:\r\n\r\nNEXT");
    for (size_t at = 0; at <= text.len; at++) {
        AUTO_BUF struct buf collected = {.max = HTTP_MAX_TRAILERS};
        struct http_body body = {.framing = HTTP_BODY_CHUNKED, .trailers = &collected};
        assert_true(read_split(body, text, at).done);
        struct http_head head;
        struct err e;
        assert_int_equal(http_take_trailers(buf_slice(&collected), &head, &e), 0);
        assert_int_equal(head.header_count, 2);
        assert_text(head.headers[0].name, "Sum");
        assert_text(head.headers[0].value, "1");
        assert_text(head.headers[1].name, "B");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_framing_ends_at_the_same_byte_for_any_split),
        cmocka_unit_test(malformed_chunks_are_refused_at_once),
        cmocka_unit_test(extensions_and_trailers_share_one_budget),
        cmocka_unit_test(chunks_are_written_whole_or_not_at_all),
        cmocka_unit_test(trailers_are_collected_for_any_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
