#include "support.h"

#include "wire/client_hello.h"

#include <openssl/ssl.h>

static void put_vector(struct buf *out, size_t width, struct slice content)
{
    buf_append_uint(out, width, content.len);
    buf_append(out, content.ptr, content.len);
}

/* A hello with these extensions, in records of at most `record_size`. */
static struct buf hello_with(struct slice extensions, size_t record_size)
{
    AUTO_BUF struct buf body = {.max = KIB(128)};
    AUTO_BUF struct buf message = {.max = KIB(128)};
    append_repeated(&body, "\3", 2 + 32);
    buf_append(&body, "\0\0\2\x13\1\1\0", 7);
    if (extensions.len)
        put_vector(&body, 2, extensions);
    buf_append_uint(&message, 1, 1);
    put_vector(&message, 3, buf_slice(&body));
    struct buf records = {.max = KIB(512)};
    for (struct slice rest = buf_slice(&message), part; rest.len;) {
        slice_take(&rest, min_u64(rest.len, record_size), &part);
        buf_append(&records, "\x16\3\1", 3);
        put_vector(&records, 2, part);
    }
    return records;
}

#define NAME_A "\0\0\0\6\0\4\0\0\1a"
#define OTHER "\0\x17\0\0"

static enum client_hello_status status_of(struct slice extensions, size_t record_size)
{
    AUTO_BUF struct buf bytes = hello_with(extensions, record_size);
    return client_hello_read(buf_slice(&bytes), &(struct client_hello){0});
}

static void assert_names(struct slice bytes, const char *name)
{
    struct client_hello hello;
    for (size_t len = 0; len < bytes.len; len++)
        assert_int_equal(client_hello_read(slice_of(bytes.ptr, len), &hello), CLIENT_HELLO_MORE);
    assert_int_equal(client_hello_read(bytes, &hello), CLIENT_HELLO_OK);
    assert_text(slice_of(hello.name, hello.name_len), name);
}

static void the_name_is_read_from_what_openssl_sends(void **state)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    BIO *sent = BIO_new(BIO_s_mem());
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), sent);
    SSL_set_tlsext_host_name(ssl, "API.example.test");
    SSL_connect(ssl);
    char *bytes;
    long len = BIO_get_mem_data(sent, &bytes);
    assert_names(slice_of(bytes, (size_t)len), "API.example.test");
    SSL_free(ssl);
    SSL_CTX_free(context);
}

static void the_size_of_the_records_does_not_matter(void **state)
{
    for (size_t size = 1; size < 80; size++) {
        AUTO_BUF struct buf bytes = hello_with(BYTES(OTHER NAME_A OTHER), size);
        assert_names(buf_slice(&bytes), "a");
    }
}

static void a_hello_may_name_no_server(void **state)
{
    AUTO_BUF struct buf bare = hello_with(BYTES(""), 100);
    AUTO_BUF struct buf nameless = hello_with(BYTES(OTHER), 100);
    assert_names(buf_slice(&bare), "");
    assert_names(buf_slice(&nameless), "");
}

static void later_records_are_left_alone(void **state)
{
    AUTO_BUF struct buf bytes = hello_with(BYTES(NAME_A), 100);
    append_repeated(&bytes, "\x17\3\3 early data", 4000);
    assert_int_equal(client_hello_read(buf_slice(&bytes), &(struct client_hello){0}),
                     CLIENT_HELLO_OK);
}

static void a_name_that_could_be_read_in_two_ways_is_refused(void **state)
{
    const struct slice refused[] = {
        BYTES(NAME_A NAME_A),
        BYTES("\0\0\0\12\0\10\0\0\1a\0\0\1b"), /* two in one list */
        BYTES("\0\0\0\12\0\4\0\0\1a\0\0\1b"),  /* one after the list */
        BYTES("\0\0\0\6\0\4\1\0\1a"),          /* of an unknown type */
        BYTES("\0\0\0\5\0\3\0\0\0"),           /* empty */
        BYTES("\0\0\0\7\0\4\0\0\1a"),          /* beyond the extensions */
        BYTES(NAME_A "\0"),
    };
    assert_int_equal(status_of(BYTES(NAME_A), 100), CLIENT_HELLO_OK);
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_int_equal(status_of(refused[i], 100), CLIENT_HELLO_BAD);
}

static void records_that_do_not_hold_just_a_hello_are_refused(void **state)
{
    const struct {
        size_t at;
        uint8_t value;
    } changes[] = {
        {1, 2},  /* the version */
        {4, 0},  /* an empty record */
        {5, 2},  /* another message */
        {6, 1},  /* a message beyond the limit */
        {8, 52}, /* one that ends within its record */
        {35, 21} /* an alert in the middle */
    };
    for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
        AUTO_BUF struct buf bytes = hello_with(BYTES(NAME_A), 30);
        assert_names(buf_slice(&bytes), "a");
        bytes.data[changes[i].at] = changes[i].value;
        assert_int_equal(client_hello_read(buf_slice(&bytes), &(struct client_hello){0}),
                         CLIENT_HELLO_BAD);
    }
}

static void a_hello_has_a_limit(void **state)
{
    for (size_t padding = KIB(31); padding <= KIB(32); padding += KIB(1)) {
        AUTO_BUF struct buf extensions = {.max = KIB(64)};
        buf_append_uint(&extensions, 2, 21);
        buf_append_uint(&extensions, 2, padding);
        append_repeated(&extensions, "x", padding);
        assert_int_equal(status_of(buf_slice(&extensions), KIB(16)),
                         padding < CLIENT_HELLO_MAX ? CLIENT_HELLO_OK : CLIENT_HELLO_BAD);
        assert_int_equal(status_of(buf_slice(&extensions), 1), CLIENT_HELLO_BAD);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_name_is_read_from_what_openssl_sends),
        cmocka_unit_test(the_size_of_the_records_does_not_matter),
        cmocka_unit_test(a_hello_may_name_no_server),
        cmocka_unit_test(later_records_are_left_alone),
        cmocka_unit_test(a_name_that_could_be_read_in_two_ways_is_refused),
        cmocka_unit_test(records_that_do_not_hold_just_a_hello_are_refused),
        cmocka_unit_test(a_hello_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
