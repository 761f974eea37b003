#include "support.h"

#include "gate/postgres/login.h"
#include "gate/postgres/messages.h"

/* The example of RFC 7677. */
#define NONCE "rOprNGfwEbeRWgbNEkqO"
#define BOTH_NONCES NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="

static bool prove(struct scram *s, const char *challenge, struct buf *out)
{
    scram_begin(s, "user", NONCE, out);
    buf_consume(out, out->len);
    return scram_prove(s, BYTES("pencil"), slice_str(challenge), out);
}

static void scram_agrees_with_its_rfc(void **state)
{
    struct scram s;
    AUTO_BUF struct buf out = {.max = KIB(1)};
    assert_true(prove(&s, "r=" BOTH_NONCES ",s=" SALT ",i=4096", &out));
    assert_text(buf_slice(&out),
                "c=biws,r=" BOTH_NONCES ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    assert_false(scram_verify(&s, BYTES("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")));
    assert_true(scram_verify(&s, BYTES("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")));
}

static void scram_refuses_a_bad_challenge(void **state)
{
    const char *const challenges[] = {
        "r=" NONCE ",s=" SALT ",i=4096",
        "r=x" BOTH_NONCES ",s=" SALT ",i=4096",
        "r=" BOTH_NONCES ",s=" SALT ",i=0",
        "r=" BOTH_NONCES ",s=" SALT ",i=100001",
        "r=" BOTH_NONCES ",s=,i=4096",
        "m=x,r=" BOTH_NONCES ",s=" SALT ",i=4096",
        "",
    };
    for (size_t i = 0; i < ARRAY_LEN(challenges); i++) {
        struct scram s;
        AUTO_BUF struct buf out = {.max = KIB(1)};
        assert_false(prove(&s, challenges[i], &out));
        assert_int_equal(out.len, 0);
    }
}

static void a_password_is_sent_only_when_encrypted(void **state)
{
    const struct slice requests[] = {BYTES("\0\0\0\3"), BYTES("\0\0\0\5salt")};
    for (size_t i = 0; i < ARRAY_LEN(requests); i++) {
        AUTO_BUF struct buf out = {.max = KIB(1)};
        const char *why;
        struct login login = {.user = "app"};
        assert_int_equal(login_answer(&login, requests[i], "pw", &out, &why), LOGIN_REFUSED);
        assert_int_equal(out.len, 0);
        login.encrypted = true;
        assert_int_equal(login_answer(&login, requests[i], "pw", &out, &why), LOGIN_GOES_ON);
        assert_true(out.len > 0);
    }
}

static void a_server_cannot_skip_its_proof(void **state)
{
    AUTO_BUF struct buf out = {.max = KIB(1)};
    const char *why;
    struct login login = {.user = "app"};
    struct slice welcome = BYTES("\0\0\0\0");
    assert_int_equal(login_answer(&login, welcome, "pw", &out, &why), LOGIN_DONE);
    assert_int_equal(login_answer(&login, BYTES("\0\0\0\12SCRAM-SHA-256\0\0"), "pw", &out, &why),
                     LOGIN_GOES_ON);
    assert_int_equal(login_answer(&login, welcome, "pw", &out, &why), LOGIN_REFUSED);
}

static void a_startup_names_one_user_and_one_database(void **state)
{
    struct pg_startup who;
    assert_true(pg_read_startup(BYTES("\0\3\0\0user\0app\0options\0\0\0"), &who));
    assert_string_equal(who.user, "app");
    assert_string_equal(who.database, "app");
    const struct slice refused[] = {
        BYTES("\0\3\0\0user\0app\0user\0postgres\0\0"),
        BYTES("\0\3\0\0user\0app\0database\0\0database\0other\0\0"),
        BYTES("\0\3\0\0user\0app\0\0user\0postgres\0\0"),
        BYTES("\0\3\0\0user\0app\0"),
        BYTES("\0\3\0\0database\0app\0\0"),
        BYTES("\0\2\0\0user\0app\0\0"),
    };
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(pg_read_startup(refused[i], &who));
}

static void no_more_is_asked_for_than_one_message(void **state)
{
    struct slice whole = BYTES("R\0\0\0\10\0\0\0\0");
    struct pg_message m;
    for (size_t have = 0; have < whole.len; have++)
        assert_in_range(pg_missing(slice_of(whole.ptr, have), true, &m), 1, whole.len - have);
    assert_int_equal(pg_missing(whole, true, &m), 0);
    assert_slice(m.body, BYTES("\0\0\0\0"));
    assert_int_equal(pg_missing(BYTES("R\0\0\0\3"), true, &m), -1);
    assert_int_equal(pg_missing(BYTES("\0\1\0\0"), false, &m), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scram_agrees_with_its_rfc),
        cmocka_unit_test(scram_refuses_a_bad_challenge),
        cmocka_unit_test(a_password_is_sent_only_when_encrypted),
        cmocka_unit_test(a_server_cannot_skip_its_proof),
        cmocka_unit_test(a_startup_names_one_user_and_one_database),
        cmocka_unit_test(no_more_is_asked_for_than_one_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
