#include "support.h"

#include "gate/http/hop.h"
#include "gate/http/http1.h"

#define GET "GET / HTTP/1.1\r\nHost: a\r\n"
#define WEBSOCKET "Upgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"

static void assert_forwarded(const char *request, const char *headers)
{
    AUTO_FREE char *whole = mem_format("%s\r\n", request);
    AUTO_FREE char *wanted = mem_format("Host: a\r\n%s\r\n", headers);
    struct slice in = slice_str(whole);
    struct http_head head;
    struct err e;
    assert_int_equal(http_take_request(&in, &head, &e), 1);
    struct message message;
    AUTO_BUF struct buf options = {.max = KIB(1)};
    AUTO_BUF struct buf out = {.max = KIB(1)};
    hop_copy_headers(&message, &head);
    hop_settle_request(&message, &head, &options);
    assert_true(http1_put_headers(&out, &message, &head.body, 1, slice_str("TRANSFER-encoding")));
    assert_string_equal(buf_str(&out), wanted);
}

static void connection_keeps_only_what_the_gate_honours(void **state)
{
    assert_forwarded(GET "connection: Close\r\nX: 1\r\n", "connection: Close\r\nX: 1\r\n");
    assert_forwarded(GET "Connection: Authorization\r\nX: 1\r\n", "X: 1\r\n");
    assert_forwarded(GET "X: 1\r\nConnection: x,,close\r\nY: 2\r\nConnection: TE\r\nx: 3\r\n",
                     "Connection: close, TE\r\nY: 2\r\n");
    assert_forwarded(GET "Connection: Host, Content-Length\r\nContent-Length: 3\r\n",
                     "Content-Length: 3\r\n");
}

static void the_only_upgrade_is_a_websocket(void **state)
{
    const char *kept = "Connection: keep-alive\r\n";
    assert_forwarded(GET WEBSOCKET, WEBSOCKET);
    assert_forwarded(GET WEBSOCKET "Upgrade: h2c\r\n", kept);
    assert_forwarded("POST / HTTP/1.1\r\nHost: a\r\n" WEBSOCKET, kept);
    assert_forwarded("GET / HTTP/1.0\r\nHost: a\r\n" WEBSOCKET, kept);
    assert_forwarded(GET "Upgrade: websocket\r\n", "");
    assert_forwarded(GET "Upgrade: websocket, h2c\r\nConnection: Upgrade\r\n", "");
    assert_forwarded(GET "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
                         "HTTP2-Settings: AAMA\r\n",
                     "");
}

static void framing_is_written_from_what_was_parsed(void **state)
{
    assert_forwarded(GET "content-LENGTH: 007\r\nX: 1\r\n", "content-LENGTH: 7\r\nX: 1\r\n");
    assert_forwarded(GET "Transfer-Encoding: CHUNKED\r\nX: 1\r\n",
                     "TRANSFER-encoding: chunked\r\nX: 1\r\n");
    assert_forwarded(GET "Content_Length: 9\r\nTransfer_Encoding: chunked\r\n", "");
}

static void a_body_must_be_as_long_as_was_announced(void **state)
{
    AUTO_BUF struct buf out = {.max = KIB(1)};
    const struct message none = {0};
    struct transfer transfer = {.sent = {.remaining = 3}};
    assert_true(http1_put_content(&out, &transfer, slice_str("ab")));
    assert_false(http1_put_content(&out, &transfer, slice_str("cd")));
    assert_false(http1_put_end(&out, &transfer, &none));
    assert_true(http1_put_content(&out, &transfer, slice_str("c")));
    assert_true(http1_put_end(&out, &transfer, &none));
    assert_text(buf_slice(&out), "abc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(connection_keeps_only_what_the_gate_honours),
        cmocka_unit_test(the_only_upgrade_is_a_websocket),
        cmocka_unit_test(framing_is_written_from_what_was_parsed),
        cmocka_unit_test(a_body_must_be_as_long_as_was_announced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
