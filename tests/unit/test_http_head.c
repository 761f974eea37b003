#include "support.h"

#include "wire/http.h"

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"

typedef int head_taker(struct slice *, struct http_head *, struct err *);

/* `refused` stops at the byte that rules it out, so the refusal may neither wait nor come early. */
struct twins {
    const char *allowed, *refused, *cause;
};

static struct http_head take_whole(head_taker *take, const char *text)
{
    struct http_head head;
    struct err e = {0};
    struct slice in = slice_str(text);
    if (take(&in, &head, &e) != 1)
        fail_msg("not taken (%s): %s", e.cause, text);
    assert_int_equal(in.len, 0);
    return head;
}

static void assert_every_prefix_waits(head_taker *take, struct slice text)
{
    struct http_head head;
    struct err e = {0};
    for (size_t len = 0; len < text.len; len++) {
        struct slice in = slice_of(text.ptr, len);
        if (take(&in, &head, &e) != 0)
            fail_msg("decided after %zu bytes (%s): %s", len, e.cause, (const char *)text.ptr);
        assert_int_equal(in.len, len);
    }
}

static void check_twins(head_taker *take, const struct twins *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        take_whole(take, rows[i].allowed);
        assert_every_prefix_waits(take, slice_str(rows[i].allowed));
        assert_every_prefix_waits(take, slice_str(rows[i].refused));
        struct http_head head;
        struct err e = {0};
        struct slice in = slice_str(rows[i].refused);
        assert_int_equal(take(&in, &head, &e), -1);
        assert_error(e, ERR_BAD_HTTP, rows[i].cause);
    }
}

static void request_is_taken_and_the_rest_is_left(void **state)
{
    struct slice in = slice_str("PUT /a%20b?x=1 HTTP/1.1\r\nhOsT: box\r\nX: \t caf\xc3\xa9 1\t\r\n"
                                "Empty:\r\nx: 2\r\nContent-Length: 4\r\n\r\nbodyGET");
    struct http_head head;
    struct err e;
    assert_int_equal(http_take_request(&in, &head, &e), 1);
    assert_text(in, "bodyGET");
    assert_text(head.method, "PUT");
    assert_text(head.target, "/a%20b?x=1");
    assert_int_equal(head.header_count, 5);
    assert_int_equal(head.body.remaining, 4);
    assert_false(head.body.done);
    struct slice value;
    assert_true(http_find_header(&head, "x", &value));
    assert_text(value, "caf\xc3\xa9 1");
    assert_true(http_find_header(&head, "EMPTY", &value));
    assert_text(value, "");
    assert_false(http_find_header(&head, "Hos", &value));
}

static void ambiguous_framing_is_refused(void **state)
{
    static const char length[] = POST "Content-Length: 1\r\n\r\n";
    static const char chunked[] = POST "Transfer-Encoding: Chunked\r\n\r\n";
    static const struct twins rows[] = {
        {length, POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", "both"},
        {chunked, POST "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n", "both"},
        {length, POST "Content-Length: 1\r\nContent-Length: 2\r\n", "repeated"},
        {length, POST "Content-Length: 1\r\nContent-Length: 1\r\n", "repeated"},
        {length, POST "Content-Length: +1\r\n", "plain number"},
        {length, POST "Content-Length: 1, 1\r\n", "plain number"},
        {length, POST "Content-Length:\r\n", "plain number"},
        {POST "Content-Length: 9223372036854775807\r\n\r\n",
         POST "Content-Length: 9223372036854775808\r\n", "plain number"},
        {chunked, POST "Transfer-Encoding: identity\r\n", "one 'chunked'"},
        {chunked, POST "Transfer-Encoding: gzip, chunked\r\n", "one 'chunked'"},
        {chunked, POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", "one"},
        {chunked, "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n", "HTTP/1.0"},
    };
    check_twins(http_take_request, rows, ARRAY_LEN(rows));
}

static void malformed_headers_are_refused_at_once(void **state)
{
    static const char plain[] = POST "X: a\tb\r\nY:\r\n\r\n";
    static const struct twins rows[] = {
        {plain, POST "X ", "colon"},
        {plain, POST "X\r", "colon"},
        {plain, POST "X: a\r\n ", "without a name"},
        {plain, POST "X: a\r\n\t", "without a name"},
        {plain, POST ":", "without a name"},
        {plain, POST "\n", "without a name"},
        {plain, POST "X: a\n", "CRLF"},
        {plain, POST "X: a\rb", "CRLF"},
        {plain, POST "Y:\rX", "CRLF"},
        {plain, POST "\rX", "CRLF"},
        {plain, POST "X: a\x01", "control byte"},
        {plain, POST "X: a\x7f", "control byte"},
        {plain, POST "host: a\r\n", "Host is repeated"},
        {"GET / HTTP/1.0\r\n\r\n", "GET / HTTP/1.1\r\n\r\n", "needs a Host"},
    };
    check_twins(http_take_request, rows, ARRAY_LEN(rows));
}

static void malformed_request_lines_are_refused_at_once(void **state)
{
    static const char plain[] = POST "\r\n";
    static const struct twins rows[] = {
        {plain, "\x16", "method"}, /* a TLS hello */
        {plain, "\r", "method"},
        {plain, " ", "method"},
        {plain, "GET\t", "method"},
        {"ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEF / HTTP/1.0\r\n\r\n", "ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEFG",
         "method"},
        {"OPTIONS * HTTP/1.0\r\n\r\n", "GET  ", "target"},
        {"CONNECT a:443 HTTP/1.0\r\n\r\n", "GET /\r", "target"},
        {"GET /%C3%A9 HTTP/1.0\r\n\r\n", "GET /\xc3", "target"},
        {"GET http://a/%23 HTTP/1.0\r\n\r\n", "GET /#", "target"},
        {plain, "GET / h", "version"},
        {plain, "PRI * HTTP/2", "version"},
        {plain, "GET / HTTP/1.2", "version"},
        {plain, "GET / HTTP/1.10", "CRLF"},
        {plain, "GET / HTTP/1.1\n", "CRLF"},
    };
    check_twins(http_take_request, rows, ARRAY_LEN(rows));
}

static void nul_is_refused_in_every_position(void **state)
{
    char text[] = POST "X: abc\r\n\r\n";
    for (size_t i = 0; i < sizeof text - 1; i++) {
        take_whole(http_take_request, text);
        char original = text[i];
        text[i] = '\0';
        struct slice in = slice_of(text, i + 1);
        struct http_head head;
        struct err e;
        assert_int_equal(http_take_request(&in, &head, &e), -1);
        assert_ptr_equal(e.kind, &ERR_BAD_HTTP);
        text[i] = original;
    }
}

static void malformed_responses_are_refused_at_once(void **state)
{
    static const struct twins rows[] = {
        {"HTTP/1.1 200 OK\r\n\r\n", "S", "version"},
        {"HTTP/1.1 200\r\n\r\n", "HTTP/1.1 20 ", "status"},
        {"HTTP/1.1 200 \r\n\r\n", "HTTP/1.1 2000", "status"},
        {"HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 099", "status"},
        {"HTTP/1.0 599 Odd one\r\n\r\n", "HTTP/1.1 600", "status"},
        {"HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.1 200 OK\n", "CRLF"},
        {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n",
         "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n", "both"},
    };
    check_twins(http_take_response, rows, ARRAY_LEN(rows));
}

static void head_is_bounded_in_bytes_and_in_headers(void **state)
{
    for (size_t over = 0; over <= 1; over++) {
        AUTO_BUF struct buf wide = {.max = MIB(1)};
        append_repeated(&wide, POST "X: ", 1);
        append_repeated(&wide, "x", HTTP_MAX_HEAD - wide.len - 4 + over);
        append_repeated(&wide, "\r\n\r\nmore", 1);
        AUTO_BUF struct buf many = {.max = MIB(1)};
        append_repeated(&many, POST, 1);
        append_repeated(&many, "X: 1\r\n", HTTP_MAX_REQUEST_HEADERS - 1 + over);
        append_repeated(&many, "\r\nmore", 1);
        struct slice inputs[] = {buf_slice(&wide), buf_slice(&many)};
        for (size_t i = 0; i < ARRAY_LEN(inputs); i++) {
            struct http_head head;
            struct err e = {0};
            assert_int_equal(http_take_request(&inputs[i], &head, &e), over ? -1 : 1);
            if (over)
                assert_ptr_equal(e.kind, &ERR_HEAD_TOO_LARGE);
            else
                assert_text(inputs[i], "more");
        }
    }
}

static void connection_and_expect_are_understood(void **state)
{
    head_taker *take = http_take_request;
    assert_true(take_whole(take, POST "Connection: closed\r\n\r\n").keep_alive);
    assert_false(take_whole(take, POST "Connection: keep-alive , Close\r\n\r\n").keep_alive);
    assert_false(take_whole(take, "GET / HTTP/1.0\r\n\r\n").keep_alive);
    assert_true(take_whole(take, "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").keep_alive);
    assert_true(take_whole(take, POST "Expect: 100-Continue\r\n\r\n").expects_continue);
    assert_false(
        take_whole(take, "PUT / HTTP/1.0\r\nExpect: 100-continue\r\n\r\n").expects_continue);
}

static void absent_body_is_done_from_the_start(void **state)
{
    assert_true(take_whole(http_take_request, POST "\r\n").body.done);
    assert_true(take_whole(http_take_request, POST "Content-Length: 0\r\n\r\n").body.done);
    head_taker *take = http_take_response;
    assert_true(take_whole(take, "HTTP/1.1 101 Switching Protocols\r\n\r\n").body.done);
    assert_true(take_whole(take, "HTTP/1.1 204 \r\nTransfer-Encoding: chunked\r\n\r\n").body.done);
    assert_true(take_whole(take, "HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n").body.done);
    assert_false(take_whole(take, "HTTP/1.1 200 \r\nContent-Length: 9\r\n\r\n").body.done);

    struct http_head open_ended = take_whole(take, "HTTP/1.1 200 OK\r\n\r\n");
    assert_int_equal(open_ended.status, 200);
    assert_int_equal(open_ended.body.framing, HTTP_BODY_UNTIL_CLOSE);
    assert_false(open_ended.body.done || open_ended.keep_alive);
}

static void response_keeps_its_reason_and_has_no_body_after_head(void **state)
{
    static const char text[] = "HTTP/1.1 302 Moved \tOn\r\nContent-Length: 9\r\n\r\n";
    assert_text(take_whole(http_take_response, text).reason, "Moved \tOn");
    assert_false(take_whole(http_take_response, text).body.done);
    assert_true(take_whole(http_take_response_to_head, text).body.done);
    assert_true(take_whole(http_take_response_to_head, "HTTP/1.1 200\r\n\r\n").keep_alive);
}

static void response_head_has_wider_bounds(void **state)
{
    for (size_t over = 0; over <= 1; over++) {
        AUTO_BUF struct buf wide = {.max = MIB(1)};
        append_repeated(&wide, "HTTP/1.1 200 OK\r\nX: ", 1);
        append_repeated(&wide, "x", HTTP_MAX_RESPONSE_HEAD - wide.len - 4 + over);
        append_repeated(&wide, "\r\n\r\n", 1);
        AUTO_BUF struct buf many = {.max = MIB(1)};
        append_repeated(&many, "HTTP/1.1 200 OK\r\n", 1);
        append_repeated(&many, "X: 1\r\n", HTTP_MAX_HEADERS + over);
        append_repeated(&many, "\r\n", 1);
        struct slice inputs[] = {buf_slice(&wide), buf_slice(&many)};
        for (size_t i = 0; i < ARRAY_LEN(inputs); i++) {
            struct http_head head;
            struct err e = {0};
            assert_int_equal(http_take_response(&inputs[i], &head, &e), over ? -1 : 1);
            assert_ptr_equal(e.kind, over ? &ERR_HEAD_TOO_LARGE : NULL);
        }
    }
}

static void header_that_would_split_is_not_written(void **state)
{
    AUTO_BUF struct buf out = {.max = KIB(1)};
    assert_false(http_put_header(&out, (struct http_header){BYTES("X"), BYTES("a\r\nY: b")}));
    assert_false(http_put_header(&out, (struct http_header){BYTES("X"), BYTES("a\0")}));
    assert_false(http_put_header(&out, (struct http_header){BYTES("X:"), BYTES("a")}));
    assert_false(http_put_header(&out, (struct http_header){BYTES(""), BYTES("a")}));
    assert_true(http_put_header(&out, (struct http_header){BYTES("X"), BYTES("a\tb")}));
    assert_text(buf_slice(&out), "X: a\tb\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(request_is_taken_and_the_rest_is_left),
        cmocka_unit_test(ambiguous_framing_is_refused),
        cmocka_unit_test(malformed_headers_are_refused_at_once),
        cmocka_unit_test(malformed_request_lines_are_refused_at_once),
        cmocka_unit_test(nul_is_refused_in_every_position),
        cmocka_unit_test(malformed_responses_are_refused_at_once),
        cmocka_unit_test(head_is_bounded_in_bytes_and_in_headers),
        cmocka_unit_test(connection_and_expect_are_understood),
        cmocka_unit_test(absent_body_is_done_from_the_start),
        cmocka_unit_test(response_keeps_its_reason_and_has_no_body_after_head),
        cmocka_unit_test(response_head_has_wider_bounds),
        cmocka_unit_test(header_that_would_split_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
