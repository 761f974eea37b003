#include "support.h"

#include "wire/opening.h"

/* The same whether the bytes come at once or one by one. */
static void assert_opens(struct slice bytes, enum opening wanted)
{
    enum opening whole = opening_recognise(&(struct opening_scan){0}, bytes);
    struct opening_scan scan = {0};
    enum opening in_pieces = OPENING_UNSURE;
    for (size_t len = 0; len <= bytes.len && in_pieces <= OPENING_PREFACE; len++)
        in_pieces = opening_recognise(&scan, slice_of(bytes.ptr, len));
    if (whole != wanted || in_pieces != wanted)
        fail_msg("%.40s: %d whole and %d in pieces, not %d", bytes.ptr, whole, in_pieces, wanted);
}

static void what_a_lax_server_takes_for_http_is_http(void **state)
{
    const char *const lines[] = {
        "GET / HTTP/1.1\r\n",
        "get / http/1.1\r\n",
        "\r\n\r\n\nPOST / HTTP/1.1\r\n",
        "  \tPUT\t/\vHTTP/1.1\n",
        "POST\xa0/\x85HTTP/1.1\r\n",
        "(ODD) * HTTP/1.0\r\n",
        "POST /a b \x01\xff\r HTTP/1.1\r\n",
        "AN-UNKNOWN-METHOD-THAT-IS-LONGER-THAN-ANY-OTHER x HTTP/9",
        "GET /no-version\r\n",
        "POST / RTSP/1.0\r\n",
        "GET http://elsewhere.test/\r\n",
        "PRI * HTTP/2.0\r\n\r\nXX",
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        assert_opens(slice_str(lines[i]), OPENING_HTTP1);
}

static void http2_needs_its_whole_preface(void **state)
{
    assert_opens(BYTES("PRI * HTTP/2.0\r\n\r\nSM\r\n\r"), OPENING_PREFACE);
    assert_opens(BYTES("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4"), OPENING_HTTP2);
}

static void what_a_lax_server_takes_for_tls_is_tls(void **state)
{
    assert_opens(BYTES("\x16\3\1\2\0\1\0\1\xfc"), OPENING_TLS);
    assert_opens(BYTES("\x16\0\0\2\0\1\0\1\xfc"), OPENING_TLS);
    assert_opens(BYTES("\x16\3\1\0\1\1\x16\3\1"), OPENING_TLS);
    assert_opens(BYTES("\x16\3\1\0\0\x16\3\1"), OPENING_TLS);
    assert_opens(BYTES("\x15\3\1\0\2\1\x5a\x16\3\1"), OPENING_TLS);
    assert_opens(BYTES("\x80\x2e\1\3\3"), OPENING_SSL2);
}

static void postgres_has_four_openings(void **state)
{
    assert_opens(BYTES("\0\0\0\x29\0\3\0\0user"), OPENING_POSTGRES);
    assert_opens(BYTES("\0\0\0\x10\4\xd2\x16\x2e"), OPENING_POSTGRES);
    assert_opens(BYTES("\0\0\0\x08\4\xd2\x16\x2f"), OPENING_POSTGRES);
    assert_opens(BYTES("\0\0\0\x08\4\xd2\x16\x30"), OPENING_POSTGRES);
    assert_opens(BYTES("\0\0\0\x08\4\xd2\x16\x31"), OPENING_OTHER);
}

static void other_protocols_are_left_alone(void **state)
{
    const struct slice openings[] = {
        BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\n"),
        BYTES("*1\r\n$4\r\nPING\r\n"),
        BYTES("GET key\r\nGET / HTTP/1.1\r\n"),
        BYTES("SET key /value\r\n"),
        BYTES("OPTIONS rtsp://camera.test RTSP/1.0\r\n"),
        BYTES("AMQP\0\0\x09\1"),
        BYTES("\x10\x0c\0\4MQTT"),
        BYTES("\x16\1\0\0\x29\0\0\0\0\0\0\0\xd4\7"), /* MongoDB, of a length that starts as TLS */
        BYTES("\x16\3\0\0\x29\0\0\0\0\0\0\0\xd4\7"),
    };
    for (size_t i = 0; i < ARRAY_LEN(openings); i++)
        assert_opens(openings[i], OPENING_OTHER);
    assert_opens(BYTES("PING"), OPENING_UNSURE);
}

static void there_is_a_verdict_on_a_line_with_no_end(void **state)
{
    const struct {
        const char *start, *filling;
        enum opening opening;
    } lines[] = {
        {"MKCOL /", "x", OPENING_HTTP1},
        {"", "\n", OPENING_HTTP1},
        {"", "x", OPENING_OTHER},
        {"some ", "words ", OPENING_OTHER},
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        AUTO_BUF struct buf line = {.max = MIB(1)};
        buf_printf(&line, "%s", lines[i].start);
        append_repeated(&line, lines[i].filling, OPENING_MAX);
        assert_opens(slice_of(line.data, OPENING_MAX), lines[i].opening);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_lax_server_takes_for_http_is_http),
        cmocka_unit_test(http2_needs_its_whole_preface),
        cmocka_unit_test(what_a_lax_server_takes_for_tls_is_tls),
        cmocka_unit_test(postgres_has_four_openings),
        cmocka_unit_test(other_protocols_are_left_alone),
        cmocka_unit_test(there_is_a_verdict_on_a_line_with_no_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
