#include "support.h"

#include "base/text.h"
#include "gate/inspect/exchange.h"
#include "gate/inspect/identity.h"

#include <openssl/pem.h>

enum { START = 1000000 };

static const struct box BOX = {.id = "one"}, NEIGHBOUR = {.id = "two"};
static const struct host_name HOST = {.text = "tools.test"}, ELSEWHERE = {.text = "else.test"};

static int make_key(void **state)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    BIO *pem = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    char *text;
    int len = (int)BIO_get_mem_data(pem, &text);
    AUTO_JSON json_t *keys =
        json_pack("{ss,ss,ss#}", "key_id", "k", "issuer", "i", "signing_key", text, len);
    BIO_free(pem);
    EVP_PKEY_free(key);
    return identity_take_keys(keys, &(struct err){0});
}

static json_t *claims_at(const struct box *box, const struct host_name *host, int64_t now)
{
    struct slice token = slice_str(identity_token(box, host, now)), part;
    slice_split(&token, '.', &part);
    slice_split(&token, '.', &part);
    AUTO_BUF struct buf standard = {.max = KIB(1)}, text = {.max = KIB(1)};
    for (size_t i = 0; i < part.len || i % 4; i++) {
        int c = i < part.len ? part.ptr[i] : '=';
        buf_printf(&standard, "%c", c == '-' ? '+' : c == '_' ? '/' : c);
    }
    assert_true(text_base64_decode(&text, buf_slice(&standard)));
    return json_loads(buf_str(&text), 0, NULL);
}

static void assert_issued(int64_t now, int64_t expected)
{
    AUTO_JSON json_t *claims = claims_at(&BOX, &HOST, now);
    assert_int_equal(json_integer_at(claims, "iat"), expected);
    assert_int_equal(json_integer_at(claims, "exp"), expected + IDENTITY_LIFE_S);
}

static void a_token_is_renewed_long_before_it_expires(void **state)
{
    assert_issued(START, START);
    assert_issued(START + IDENTITY_REUSE_S - 1, START);
    assert_issued(START + IDENTITY_REUSE_S, START + IDENTITY_REUSE_S);
    assert_issued(START + IDENTITY_REUSE_S + 1, START + IDENTITY_REUSE_S);
    exchange_forget_box(&BOX);
}

static void a_token_is_renewed_when_the_clock_is_set_back(void **state)
{
    assert_issued(START, START);
    assert_issued(START - 1, START - 1);
    exchange_forget_box(&BOX);
}

static void a_token_is_reused_only_for_its_box_and_host(void **state)
{
    assert_issued(START, START);
    AUTO_JSON json_t *neighbours = claims_at(&NEIGHBOUR, &HOST, START + 1);
    AUTO_JSON json_t *elsewhere = claims_at(&BOX, &ELSEWHERE, START + 1);
    assert_string_equal(json_text_at(neighbours, "sub", ""), NEIGHBOUR.id);
    assert_string_equal(json_text_at(elsewhere, "aud", ""), ELSEWHERE.text);
    exchange_forget_box(&NEIGHBOUR);
    assert_issued(START + 2, START);
    exchange_forget_box(&BOX);
    assert_issued(START + 3, START + 3);
    exchange_forget_box(&BOX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_renewed_long_before_it_expires),
        cmocka_unit_test(a_token_is_renewed_when_the_clock_is_set_back),
        cmocka_unit_test(a_token_is_reused_only_for_its_box_and_host),
    };
    return cmocka_run_group_tests(tests, make_key, NULL);
}
