#include "support.h"

#include "cli/mirrors/apt_sources.h"
#include "cli/mirrors/mirrors.h"
#include "cli/mirrors/reach.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/toml.h"

#include <stdlib.h>
#include <unistd.h>

/* `expected` has ' for ". */
static void assert_json(const json_t *actual, const char *expected)
{
    AUTO_FREE char *text = mem_strdup(expected);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    struct err e;
    AUTO_JSON json_t *wanted = json_parse(slice_str(text), &e);
    AUTO_FREE char *got = json_dumps(actual, 0);
    if (!json_equal(actual, wanted))
        fail_msg("got %s", got);
}

static json_t *grant(const char *url, const char *netrc, struct err *e)
{
    AUTO_JSON json_t *mirror = json_pack("{s[]}", "urls");
    struct site site;
    if (site_parse(slice_str(url), "the index", &site, e) < 0 ||
        site_use_netrc(&site, slice_str(netrc), e) < 0 ||
        site_grant(mirror, &site, site_path(&site), e) < 0)
        return NULL;
    assert_null(memchr(site.url, '@', site.path_at));
    return json_incref(json_array_get(json_object_get(mirror, "urls"), 0));
}

static void a_login_is_taken_out_of_a_url(void **state)
{
    static const char *const cases[][2] = {
        {"http://h.test", "{'url': 'http://h.test'}"},
        {"HTTPS://[::1]:8443/a/b//", "{'url': 'https://[::1]:8443', 'paths': ['/a/b/**']}"},
        {"https://me%40x:p%2fw@d@h.test/",
         "{'url': 'https://h.test', 'credential': {'basic': 'me@x'}, 'secret': 'p/w@d'}"},
        {"https://token@h.test/", "{'url': 'https://h.test', 'secret': 'Basic dG9rZW46',"
                                  "'credential': {'header': 'Authorization'}}"},
        {"http://me:pw@localhost:81",
         "{'url': 'http://localhost:81', 'credential': {'basic': 'me'}, 'secret': 'pw'}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct err e;
        AUTO_JSON json_t *entry = grant(cases[i][0], "", &e);
        assert_json(entry, cases[i][1]);
    }
}

static void a_bad_url_is_refused_without_being_quoted(void **state)
{
    static const char *const urls[] = {
        "ftp://me:hunter@h.test/",   "https://h.test/?key=hunter", "https://h.test/*/hunter",
        "https://me:hunter/@h.test", "https://me:hunter%@h.test",  "https://me:hunter%00@h.test",
        "http://me:hunter@h.test/",  "https://me:hunter",          "https://",
    };
    for (size_t i = 0; i < ARRAY_LEN(urls); i++) {
        struct err e = {0};
        assert_null(grant(urls[i], "", &e));
        assert_ptr_equal(e.kind, &ERR_INVALID);
        assert_false(strstr(e.cause, "hunter") || strstr(e.remedy, "hunter"));
    }
}

static void a_netrc_gives_a_login_to_its_own_machine_alone(void **state)
{
    static const char netrc[] = "# machine a.test login no password commented\n"
                                "machine other.test login no password machine\n"
                                "machine A.test\n  login me\n  password \"two words\"\n"
                                "machine https://b.test:8443/repo login me password deep\n"
                                "machine c.test login me\n"
                                "default login no password anywhere\n";
    static const char *const cases[][2] = {
        {"https://a.test:444/x", "two words"},
        {"https://me:own@a.test", "own"},
        {"http://a.test", ""},
        {"https://b.test:8443/repo/x", "deep"},
        {"https://b.test:8443/other", ""},
        {"https://b.test/repo", ""},
        {"https://c.test", ""},
        {"https://sub.a.test", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct err e;
        AUTO_JSON json_t *entry = grant(cases[i][0], netrc, &e);
        assert_non_null(entry);
        assert_string_equal(json_text_at(entry, "secret", ""), cases[i][1]);
    }
}

static void toml_gives_its_strings_by_full_name(void **state)
{
    AUTO_JSON json_t *found = json_object();
    assert_int_equal(toml_read_strings(slice_str("top.level = 'a#b' # remark\r\n"
                                                 "[ source . \"x-y\" ]\n"
                                                 "list = [ 'one', # ]\n { k = \"]\" }, [1.5], ]\n"
                                                 "long = \"\"\"\n[not]\nkey = \"v\"\n\"\"\"\n"
                                                 "inline = { k = \"a\\\\b\", n = true }\n"
                                                 "[target.'cfg(all(unix))']\nempty = ''\n"),
                                       found),
                     0);
    assert_json(found, "{'top.level': 'a#b', 'source.x-y.inline.k': 'a\\\\b',"
                       "'target.cfg(all(unix)).empty': ''}");
    const char *const broken[] = {"\n[a",  "\nk = 'v\n'",
                                  "\nk",   "\nk = [",
                                  "\n= 1", "\nk = [[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]"};
    for (size_t i = 0; i < ARRAY_LEN(broken); i++)
        assert_int_equal(toml_read_strings(slice_str(broken[i]), found), 2);
}

static void both_of_apts_formats_read_alike(void **state)
{
    AUTO_JSON json_t *stanzas = json_array();
    apt_read_one_line(slice_str("# deb http://no.test s c\n\n"
                                "deb [ arch=amd64 signed-by=/k ] http://h.test s c d # remark\n"),
                      stanzas);
    apt_read_deb822(slice_str("# remark\nTypes: deb\r\nURIs:\n# http://no.test\n http://h.test\n"
                              "Suites: s\nComponents: c d\nArchitectures: amd64\nSigned-By: /k\n"
                              " \nEnabled: no"),
                    stanzas);
    assert_json(json_array_get(stanzas, 0),
                "{'types': 'deb', 'uris': 'http://h.test', 'suites': 's', 'components': 'c d',"
                "'architectures': 'amd64', 'signed-by': '/k'}");
    assert_true(json_equal(json_array_get(stanzas, 0), json_array_get(stanzas, 1)));
    assert_json(json_array_get(stanzas, 2), "{'enabled': 'no'}");
}

static void only_public_keys_are_taken_from_armour(void **state)
{
    AUTO_BUF struct buf keys = {.max = 64};
    assert_false(apt_dearmour(&keys, slice_str("-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nbm8=\n"
                                               "-----END PGP PRIVATE KEY BLOCK-----\n")));
    assert_true(apt_dearmour(&keys, slice_str("-----BEGIN PGP PUBLIC KEY BLOCK-----\n Version: 1\n"
                                              " .\n cHVi\n bGljIQ==\n =AAAA\n"
                                              " -----END PGP PUBLIC KEY BLOCK-----")));
    assert_text(buf_slice(&keys), "public!");
}

static bool is_in_reach(const char *top, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", top, name);
    return reach_includes(path);
}

static void a_path_that_passes_where_a_box_may_write_is_not_used(void **state)
{
    assert_shell("mkdir project out own && touch own/file out/file && ln -s file own/near &&"
                 "ln -s ../own project/link && ln -s ../project/link/file own/by-project &&"
                 "ln -s ../out own/by-out && ln -s loop own/loop");
    AUTO_FREE char *top = getcwd(NULL, 0);
    AUTO_FREE char *out = mem_format("%s/out", top);
    assert_int_equal(setenv("HOME", "/nonexistent", 1) | chdir("project"), 0);
    assert_false(is_in_reach(top, "own/near") || is_in_reach(top, "own/by-out/file"));
    assert_true(is_in_reach(top, "own/by-project") && is_in_reach(top, "own/loop"));
    mirrors_distrust(out);
    assert_true(is_in_reach(top, "own/by-out/file") && is_in_reach(top, "own/by-out/absent"));
    assert_false(is_in_reach(top, "own/near") || is_in_reach(top, "outer"));
    assert_int_equal(chdir(top), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_is_taken_out_of_a_url),
        cmocka_unit_test(a_bad_url_is_refused_without_being_quoted),
        cmocka_unit_test(a_netrc_gives_a_login_to_its_own_machine_alone),
        cmocka_unit_test(toml_gives_its_strings_by_full_name),
        cmocka_unit_test(both_of_apts_formats_read_alike),
        cmocka_unit_test(only_public_keys_are_taken_from_armour),
        scratch_test(a_path_that_passes_where_a_box_may_write_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
