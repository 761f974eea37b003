#include "support.h"

#include "cli/image/auth_file.h"
#include "image/pull/headers.h"
#include "image/pull/origin.h"

#include <stdlib.h>

#define NAME "registry.test:5000/team/app"

/* Single quotes stand for double ones. */
static char *quoted(const char *text)
{
    char *copy = mem_strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static int find(const char *file, const char *image, struct auth_entry *entry, struct err *e)
{
    AUTO_FREE char *text = quoted(file);
    struct image_name name;
    assert_int_equal(image_name_parse(image, &name, e), 0);
    return auth_file_find(slice_str(text), &name, entry, e);
}

static void assert_found(const char *file, const char *image, const char *helper, const char *login)
{
    struct auth_entry entry;
    struct err e;
    assert_int_equal(find(file, image, &entry, &e), 0);
    AUTO_JSON json_t *found = entry.login;
    AUTO_FREE char *text = found ? json_dumps(found, JSON_COMPACT) : mem_strdup("");
    AUTO_FREE char *expected = quoted(login);
    assert_string_equal(text, expected);
    assert_string_equal(entry.helper, helper);
}

static void a_login_is_for_its_own_registry_and_path(void **state)
{
    static const struct {
        const char *key;
        bool applies;
    } rows[] = {
        {"registry.test:5000", true},
        {"https://Registry.Test:5000/v1/", true},
        {"registry.test:5000/team", true},
        {"registry.test:5000/team/app/", true},
        {"registry.test", false},
        {"registry.test:50001", false},
        {"a.registry.test:5000", false},
        {"registry.test:5000/tea", false},
        {"registry.test:5000/other", false},
        {"", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *file = mem_format("{'auths': {'%s': {'auth': 'YTpiOmM='}}}", rows[i].key);
        assert_found(file, NAME, "", rows[i].applies ? "{'username':'a','password':'b:c'}" : "");
    }
    assert_found("{'auths': {'registry.test:5000/team': {'username': 'near'},"
                 " 'registry.test:5000': {'username': 'far'}, '" NAME "': {}}}",
                 NAME, "", "{'username':'near'}");

    struct image_name debian;
    image_name_parse("debian", &debian, &(struct err){0});
    AUTO_FREE char *usual =
        mem_format("{'auths': {'%s': {'identitytoken': 't'}}}", image_registry_login(&debian).text);
    assert_found(usual, "debian", "", "{'identity_token':'t'}");
    assert_found(usual, NAME, "", "");
}

static void files_are_read_as_people_save_them(void **state)
{
    assert_found(" \r\n", NAME, "", "");
    assert_found("{'auths': null, 'credsStore': ''}", NAME, "", "");
    assert_found("\xef\xbb\xbf{'Auths': {'" NAME "': {'Auth': 'YTpi\\nCg'}}}\r\n", NAME, "",
                 "{'username':'a','password':'b'}");
    assert_found("{'credsStore': 'all', 'credHelpers': {'other.test': 'x'}}", NAME, "all", "");
    assert_found("{'credsStore': 'all', 'credHelpers': {'registry.test:5000': ''}}", NAME, "", "");
    static const char *const faults[][2] = {
        {"{'auths':\nsesame}", "at line 2"},
        {"[]", "not a JSON object"},
        {"{'credsStore': '../sesame'}", "no plain name"},
        {"{'auths': {'" NAME "': {'auth': 'sesame!'}}}", "USER:PASSWORD"},
        {"{'auths': {'" NAME "': {'auth': 'c2VzYW1l'}}}", "USER:PASSWORD"},
    };
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        struct err e;
        assert_int_equal(find(faults[i][0], NAME, &(struct auth_entry){0}, &e), -1);
        assert_error(e, ERR_INVALID, faults[i][1]);
        assert_null(strstr(e.cause, "sesame"));
    }
}

static void a_helper_may_answer_with_an_identity_token(void **state)
{
    AUTO_JSON json_t *login = NULL;
    struct err e;
    assert_int_equal(auth_helper_read(slice_str("{\"Secret\": \"\"}"), &login, &e), 0);
    assert_null(login);
    auth_helper_read(slice_str("{\"Username\": \"<token>\", \"Secret\": \"t\"}"), &login, &e);
    assert_string_equal(json_text_at(login, "identity_token", ""), "t");
    assert_int_equal(json_object_size(login), 1);
}

static void the_best_challenge_is_taken(void **state)
{
    static const struct {
        const char *header;
        int scheme;
        const char *realm, *scope;
    } rows[] = {
        {"Bearer realm='u',service='s',scope='r:a:pull,push'", CHALLENGE_BEARER, "u",
         "r:a:pull,push"},
        {"Basic realm='b', bearer REALM = https://a.test/t?x=1 , Basic realm='c'", CHALLENGE_BEARER,
         "https://a.test/t?x=1", ""},
        {"Bearer realm='a\\'b'", CHALLENGE_BEARER, "a\"b", ""},
        {"Negotiate YQ==, Basic realm='Bearer realm=x'", CHALLENGE_BASIC, "", ""},
        {"Bearer realm='a\rb'", CHALLENGE_BEARER, "", ""},
        {"Bearer realm='open", CHALLENGE_BEARER, "", ""},
        {"Digest realm='u'", CHALLENGE_NONE, "", ""},
        {"", CHALLENGE_NONE, "", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_FREE char *header = quoted(rows[i].header);
        struct challenge challenge;
        challenge_parse(slice_str(header), &challenge);
        assert_int_equal(challenge.scheme, rows[i].scheme);
        assert_string_equal(challenge.realm, rows[i].realm);
        assert_string_equal(challenge.scope, rows[i].scope);
    }
}

static void a_registry_cannot_send_a_pull_just_anywhere(void **state)
{
    static const char *const rows[][3] = {
        {"https://a.test", "https://b.test/x?y", NULL},
        {"https://a.test", "https://10.0.0.1", NULL},
        {"http://a.test", "http://b.test", NULL},
        {"https://localhost", "http://127.0.0.1:9000", NULL},
        {"https://a.test", "http://a.test", "without TLS"},
        {"https://a.test", "https://localhost", "this machine"},
        {"http://a.test", "http://[::1]", "this machine"},
        {"http://a.test", "http://169.254.169.254/", "no pull may go"},
        {"https://a.test", "ftp://a.test/", "not a plain"},
        {"https://a.test", "https://a.test@b.test/", "not a plain"},
        {"https://a.test", "/relative", "not a plain"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct origin registry, to;
        struct err e = {0};
        assert_int_equal(origin_parse(rows[i][0], &registry, &e), 0);
        bool allowed = origin_parse(rows[i][1], &to, &e) == 0 &&
                       origin_check_referral(&registry, &to, &e) == 0;
        assert_int_equal(allowed, !rows[i][2]);
        if (rows[i][2])
            assert_error(e, ERR_REGISTRY, rows[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_is_for_its_own_registry_and_path),
        cmocka_unit_test(files_are_read_as_people_save_them),
        cmocka_unit_test(a_helper_may_answer_with_an_identity_token),
        cmocka_unit_test(the_best_challenge_is_taken),
        cmocka_unit_test(a_registry_cannot_send_a_pull_just_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
