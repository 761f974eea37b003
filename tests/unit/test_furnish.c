#include "support.h"

#include "base/fd.h"
#include "daemon/furnish/authority.h"
#include "daemon/furnish/furnish.h"

#include <fcntl.h>

#define AUTO_FURNISHING __attribute__((cleanup(furnishing_free)))

static void save(const char *path, const char *text)
{
    assert_int_equal(file_create(AT_FDCWD, path, 0600, slice_str(text)), 0);
}

static const char *content_of(struct furnishing *made, const char *path_end)
{
    for (size_t i = 0; i < made->file_count; i++)
        if (strstr(made->files[i].path, path_end))
            return buf_str(&made->files[i].content);
    fail_msg("no file is named %s", path_end);
    return "";
}

static void the_ca_is_strictly_valid_and_its_installations_own(void **state)
{
    struct err e;
    AUTO_JSON json_t *first = authority_make(&e);
    AUTO_JSON json_t *second = authority_make(&e);
    save("first", json_text_at(first, "ca_certificate", ""));
    save("second", json_text_at(second, "ca_certificate", ""));
    save("key", json_text_at(first, "ca_key", ""));
    assert_shell("verify() { openssl verify -x509_strict -check_ss_sig \"$@\" >/dev/null 2>&1; }\n"
                 "show() { openssl x509 -noout -in \"$@\"; }\n"
                 "verify -CAfile first -attime $(($(date +%s) - 86400)) first\n"
                 "if verify -CAfile first second; then exit 1; fi\n"
                 "show first -text | grep -A1 'Constraints: critical' | grep -q 'TRUE, pathlen:0'\n"
                 "test \"$(show first -subject)\" != \"$(show second -subject)\"\n"
                 "test \"$(show first -pubkey)\" = \"$(openssl pkey -in key -pubout)\"");
}

static void the_key_set_is_public_and_named_by_its_thumbprint(void **state)
{
    struct err e;
    AUTO_JSON json_t *authority = authority_make(&e);
    AUTO_JSON json_t *jwks = authority_jwks(authority, &e);
    const json_t *key = json_array_get(json_object_get(jwks, "keys"), 0);
    assert_int_equal(json_object_size(key), 7);
    assert_string_equal(json_text_at(key, "kid", "a"), json_text_at(authority, "key_id", "b"));
    save("key", json_text_at(authority, "signing_key", ""));
    AUTO_FREE char *script = mem_format(
        "encode() { basenc --base64url | tr -d =; }\n"
        "openssl pkey -in key -pubout -outform DER | tail -c 64 >point\n"
        "x=$(head -c 32 point | encode) y=$(tail -c 32 point | encode)\n"
        "id=$(printf '{\"crv\":\"P-256\",\"kty\":\"EC\",\"x\":\"%%s\",\"y\":\"%%s\"}' $x $y |\n"
        "    openssl dgst -sha256 -binary | encode)\n"
        "test \"$x $y $id\" = '%s %s %s'",
        json_text_at(key, "x", ""), json_text_at(key, "y", ""), json_text_at(key, "kid", ""));
    assert_shell(script);
    assert_null(authority_jwks(jwks, &e));
    assert_error(e, ERR_INTERNAL, "signing key");
}

static void only_certificates_of_the_extra_text_enter_a_box(void **state)
{
    struct err e;
    AUTO_JSON json_t *own = authority_make(&e);
    AUTO_JSON json_t *company = authority_make(&e);
    const char *ca = json_text_at(own, "ca_certificate", "");
    const char *extra = json_text_at(company, "ca_certificate", "");
    AUTO_FREE char *mixed =
        mem_format("a remark\n%s%s%s", json_text_at(company, "ca_key", ""), extra, extra);
    AUTO_FURNISHING struct furnishing with = {0};
    assert_int_equal(furnish_trust(ca, mixed, &with, &e), 0);
    const char *bundle = content_of(&with, "ca-certificates.crt");
    assert_true(strstr(bundle, ca) && !strstr(bundle, "PRIVATE") && !strstr(bundle, "remark"));
    assert_string_equal(strstr(bundle, extra), extra);

    AUTO_FURNISHING struct furnishing without = {0};
    assert_int_equal(furnish_trust(ca, NULL, &without, &e), 0);
    assert_null(strstr(content_of(&without, "ca-certificates.crt"), extra));
    assert_int_equal(with.file_count, without.file_count + 1);

    const char *const broken[] = {"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
                                  "-----BEGIN CERTIFICATE-----\nAAAA\n"};
    for (size_t i = 0; i < ARRAY_LEN(broken); i++) {
        assert_int_equal(furnish_trust(ca, broken[i], &without, &e), -1);
        assert_error(e, ERR_INVALID, "broken certificate");
    }
}

static int furnish_with(const char *preset, const char *form, const char *value, struct err *e)
{
    const char *hole = strchr(form, '$');
    AUTO_FREE char *text = mem_format("%.*s%s%s", (int)(hole - form), form, value, hole + 1);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    AUTO_JSON json_t *mirror = json_parse(slice_str(text), e);
    assert_non_null(mirror);
    AUTO_FURNISHING struct furnishing made = {0};
    return furnish_mirror(preset, mirror, &made, e);
}

static void a_mirrors_values_stay_text(void **state)
{
    static const char *const forms[][2] = {
        {"pip", "{'indexes': ['https://h.test/$']}"},
        {"pip", "{'indexes': ['https://h.test/', 'https://h.test/$']}"},
        {"pip", "{'find_links': ['https://h.test/$']}"},
        {"pip", "{'urls': [{'url': 'http://$'}]}"},
        {"npm", "{'registry': 'https://h.test/$'}"},
        {"npm", "{'registry': 'https://h.test/', 'scopes': {'$': 'https://h.test/'}}"},
        {"go", "{'proxy': 'https://h.test/$'}"},
        {"go", "{'proxy': 'https://h.test/', 'sumdb': '$'}"},
        {"go", "{'proxy': 'https://h.test/', 'no_proxy': '$'}"},
        {"cargo", "{'registries': {'$': {'index': 'https://h.test/'}}}"},
        {"cargo", "{'registries': {'r': {'index': 'https://h.test/$'}}}"},
        {"cargo", "{'replace_with': '$'}"},
        {"apt", "{'sources': [{'url': 'http://h.test/$', 'types': 'deb', 'suites': 's'}]}"},
        {"apt", "{'sources': [{'url': 'http://h.test/', 'types': 'deb', 'suites': '$'}]}"},
    };
    const char *const bad[] = {"a\\nb", "a\\rb", "a\\\"b", "a\\\\b", "a#b", "a;b", "a${b}"};
    struct err e;
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        assert_int_equal(furnish_with(forms[i][0], forms[i][1], "plain", &e), 0);
        for (size_t j = 0; j < ARRAY_LEN(bad); j++) {
            assert_int_equal(furnish_with(forms[i][0], forms[i][1], bad[j], &e), -1);
            assert_error(e, ERR_INVALID, forms[i][0]);
        }
    }
}

static void a_mirror_of_the_wrong_shape_is_refused(void **state)
{
    static const char *const cases[][3] = {
        {"npm", "{'registry': $}", "'https://user:password@h.test/'"},
        {"npm", "{'registry': $}", "'file:///etc'"},
        {"npm", "{'registry': $}", "'https://h.test/\\u0000'"},
        {"npm", "{'registry': $}", "7"},
        {"npm", "{$}", ""},
        {"pip", "{'indexes': $}", "'https://h.test/'"},
        {"pip", "{'urls': [$]}", "{}"},
        {"apt", "{'keyrings': [$]}", "'not base64'"},
        {"apt", "{'sources': [{'url': 'http://h/', 'types': 'deb', 'suites': 's', $}]}",
         "'keyring': 0"},
        {"maven", "{$}", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct err e = {0};
        assert_int_equal(furnish_with(cases[i][0], cases[i][1], cases[i][2], &e), -1);
        assert_error(e, ERR_INVALID, cases[i][0]);
        assert_null(strstr(e.cause, "password"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_ca_is_strictly_valid_and_its_installations_own),
        scratch_test(the_key_set_is_public_and_named_by_its_thumbprint),
        cmocka_unit_test(only_certificates_of_the_extra_text_enter_a_box),
        cmocka_unit_test(a_mirrors_values_stay_text),
        cmocka_unit_test(a_mirror_of_the_wrong_shape_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
