#include "support.h"

#include "wire/multipart.h"

#define TYPE "multipart/form-data; boundary=edge"
#define PART(disposition) "--edge\r\nContent-Disposition: form-data; " disposition "\r\n\r\n"

/* Writes <NAME|FILENAME>CONTENT; for each part, and a full stop at the end. */
static int feed(struct multipart *m, struct buf *pending, struct buf *log, struct err *e)
{
    for (;;) {
        struct slice in = buf_slice(pending), content;
        enum multipart_event event = multipart_take(m, &in, &content, e);
        if (event == MULTIPART_PART)
            buf_printf(log, "<%s%s%s>", m->name, m->has_filename ? "|" : "", m->filename);
        if (event == MULTIPART_CONTENT)
            buf_append(log, content.ptr, content.len);
        if (event == MULTIPART_PART_END)
            buf_printf(log, ";");
        buf_consume(pending, pending->len - in.len);
        if (event == MULTIPART_FAILED || event == MULTIPART_MORE || event == MULTIPART_END)
            return event;
    }
}

static int read_split(struct slice body, size_t at, struct buf *log, struct err *e)
{
    struct multipart m;
    AUTO_BUF struct buf pending = {.max = body.len};
    assert_int_equal(multipart_start(&m, slice_str(TYPE), e), 0);
    buf_append(&pending, body.ptr, at);
    int last = feed(&m, &pending, log, e);
    buf_append(&pending, body.ptr + at, body.len - at);
    last = last == MULTIPART_FAILED ? last : feed(&m, &pending, log, e);
    if (last == MULTIPART_END)
        buf_printf(log, ".");
    return last;
}

static void assert_reads_as(struct slice body, struct slice expected)
{
    for (size_t at = 0; at <= body.len; at++) {
        AUTO_BUF struct buf log = {.max = KIB(64)};
        assert_int_not_equal(read_split(body, at, &log, &(struct err){0}), MULTIPART_FAILED);
        assert_slice(buf_slice(&log), expected);
    }
}

static void parts_are_the_same_wherever_the_input_is_split(void **state)
{
    assert_reads_as(
        BYTES(
            "before\r\n" PART("name=a") "\0\r\n--edg\r\r\n-\r\n" //
            PART("name=\"b\"; filename=\"\"") "\r\n"             //
                                              "--edge "
                                              "\r\n\r\n--edge\r\n--edge--\r\nafter--edge\r\n\r\n"),
        BYTES("<a>\0\r\n--edg\r\r\n-;<b|>;<>--edge;."));
    assert_reads_as(BYTES("--edge--"), BYTES("."));
}

static void a_body_that_is_cut_short_has_no_end(void **state)
{
    assert_reads_as(BYTES(PART("name=a") "x\r\n--edg"), BYTES("<a>x"));
    assert_reads_as(BYTES(PART("name=a") "x\r\n--edge-"), BYTES("<a>x;"));
}

static void names_are_read_as_their_senders_meant(void **state)
{
    assert_reads_as(BYTES(PART("filename=\"; name=%22\\\"\\\\%0D%0A%41\"; NAME = n")),
                    BYTES("<n|; name=\"\"\\\r\n%41>"));
    assert_reads_as(BYTES(PART("bare; name=n; filename*=utf-8''x")), BYTES("<n>"));
}

static int read_head(const char *start, size_t padding, const char *end, struct err *e)
{
    AUTO_BUF struct buf body = {.max = KIB(64)}, log = {.max = KIB(64)};
    buf_printf(&body, "--edge\r\n%s", start);
    append_repeated(&body, "x", padding);
    buf_printf(&body, "%s\r\n\r\n", end);
    return read_split(buf_slice(&body), body.len / 2, &log, e);
}

static void broken_and_oversized_heads_are_refused(void **state)
{
    struct err e;
    const char *named = "content-disposition: form-data; name=\"";
    assert_int_equal(read_head(named, MULTIPART_MAX_NAME - 1, "\"", &e), MULTIPART_MORE);
    assert_int_equal(read_head(named, MULTIPART_MAX_NAME, "\"", &e), MULTIPART_FAILED);
    assert_error(e, ERR_INVALID, "too long");
    assert_int_equal(read_head(named, 1, "", &e), MULTIPART_FAILED);
    assert_error(e, ERR_INVALID, "broken");
    assert_int_equal(read_head("A:", MULTIPART_MAX_HEAD - 8, "", &e), MULTIPART_MORE);
    assert_int_equal(read_head("A:", MULTIPART_MAX_HEAD - 7, "", &e), MULTIPART_FAILED);
    assert_error(e, ERR_INVALID, "a head that is too long");
}

static int start_with_boundary(size_t len, struct err *e)
{
    AUTO_BUF struct buf type = {.max = 256};
    buf_printf(&type, "multipart/form-data; charset=utf-8; Boundary=\"");
    append_repeated(&type, "b", len);
    buf_printf(&type, "\"");
    return multipart_start(&(struct multipart){0}, buf_slice(&type), e);
}

static void a_boundary_has_1_to_70_bytes(void **state)
{
    struct err e;
    assert_int_equal(start_with_boundary(1, &e), 0);
    assert_int_equal(start_with_boundary(70, &e), 0);
    assert_int_equal(start_with_boundary(0, &e), -1);
    assert_int_equal(start_with_boundary(71, &e), -1);
    assert_int_equal(multipart_start(&(struct multipart){0}, slice_str("text/plain"), &e), -1);
    assert_error(e, ERR_INVALID, "no boundary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_the_same_wherever_the_input_is_split),
        cmocka_unit_test(a_body_that_is_cut_short_has_no_end),
        cmocka_unit_test(names_are_read_as_their_senders_meant),
        cmocka_unit_test(broken_and_oversized_heads_are_refused),
        cmocka_unit_test(a_boundary_has_1_to_70_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
