#include "support.h"

#include "wire/image_name.h"

#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define DIGEST "sha256:" DIGITS

static struct image_name parsed(const char *text)
{
    struct image_name name;
    struct err e;
    if (image_name_parse(text, &name, &e) < 0)
        fail_msg("%s", e.cause);
    return name;
}

static void each_name_has_one_spelling(void **state)
{
    static const char *const rows[][3] = {
        {"debian", "debian:latest", "library/debian"},
        {"library/debian:12", "debian:12", "library/debian"},
        {"team/a__b.c--d:V_1.0-x", "team/a__b.c--d:V_1.0-x", "team/a__b.c--d"},
        {"library/a/b", "library/a/b:latest", "library/a/b"},
        {"debian:12@" DIGEST, "debian@" DIGEST, "library/debian"},
        {"Registry.Test:5000/a/b", "registry.test:5000/a/b:latest", "a/b"},
        {"localhost/a", "localhost/a:latest", "a"},
        {"localhost:5000", "localhost:5000", "library/localhost"},
        {"[::1]:5000/a:1", "[::1]:5000/a:1", "a"},
        {"agent", "base:latest", "library/base"},
        {"registry.test/agent", "registry.test/agent:latest", "agent"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_string_equal(parsed(rows[i][0]).text, rows[i][1]);
        assert_string_equal(parsed(rows[i][0]).repository, rows[i][2]);
        assert_string_equal(parsed(rows[i][1]).text, rows[i][1]);
    }
    assert_true(parsed("debian").bare && !parsed("debian:12").bare && !parsed("a/b").bare);
    assert_int_equal(parsed("registry.test:5000/a").port, 5000);
}

static void a_name_without_a_registry_has_the_default_one(void **state)
{
    struct image_name debian = parsed("debian"), other = parsed("registry.test/debian");
    struct image_name team = parsed("team/app");
    assert_true(host_equals(&debian.host, &team.host) && !host_equals(&debian.host, &other.host));
    /* Its API and its logins are each beneath the name that users type. */
    const char *typed = strchr(debian.host.text, '.') + 1;
    AUTO_FREE char *index = mem_format("index.%s", typed),
                   *login = mem_format("https://%s/v1/", index);
    assert_string_equal(image_registry_login(&debian).text, login);
    assert_string_equal(image_registry_login(&other).text, "registry.test");
    const char *const spellings[] = {typed, index, debian.host.text};
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        AUTO_FREE char *full = mem_format("%s/library/debian", spellings[i]);
        assert_string_equal(parsed(full).text, debian.text);
        assert_true(image_registry_is(&debian, slice_str(spellings[i])));
        assert_false(image_registry_is(&other, slice_str(spellings[i])));
    }
    assert_false(image_registry_is(&debian, slice_str("registry.test")));
}

static void only_our_own_words_mean_the_shipped_image(void **state)
{
    assert_true(parsed("base").shipped && parsed("agent:latest").shipped);
    assert_false(parsed("base:2").shipped || parsed("library/base").shipped);
    assert_false(parsed(parsed("library/agent").text).shipped);
    assert_string_equal(parsed(parsed("library/host").text).repository, "library/host");
}

static void what_is_no_name_is_refused(void **state)
{
    static const char *const rows[][2] = {
        {"", "a path is"},
        {"Debian", "lowercase"},
        {"a//b", "a path is"},
        {"a/../b", "a path is"},
        {"a/", "a path is"},
        {"a___b", "a path is"},
        {"a?b", "a path is"},
        {"a\nb", "a path is"},
        {"a:", "a tag is"},
        {"a:-1", "a tag is"},
        {"a:1 2", "a tag is"},
        {"a@sha256:12", "a digest is"},
        {"a@" DIGITS, "a digest is"},
        {"host", "this machine's"},
        {"host:2", "this machine's"},
        {DIGITS, "an id"},
        {DIGEST, "an id"},
        {"a.test:0/b", "port"},
        {"127.1/b", "usual spelling"},
    };
    struct image_name name;
    struct err e;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_int_equal(image_name_parse(rows[i][0], &name, &e), -1);
        assert_error(e, ERR_INVALID, rows[i][1]);
    }
    static const char *const with_logins[] = {"https://ann:sesame@a.test/b", "ann:sesame@a.test/b"};
    for (size_t i = 0; i < ARRAY_LEN(with_logins); i++) {
        assert_int_equal(image_name_parse(with_logins[i], &name, &e), -1);
        assert_null(strstr(e.cause, "sesame"));
    }
}

static void paths_and_tags_have_a_longest(void **state)
{
    AUTO_BUF struct buf path = {.max = KIB(1)}, tag = {.max = KIB(1)};
    buf_printf(&path, "a.test/");
    append_repeated(&path, "p", IMAGE_PATH_MAX);
    buf_printf(&tag, "%s:", buf_str(&path));
    append_repeated(&tag, "t", IMAGE_TAG_MAX);
    assert_string_equal(parsed(buf_str(&tag)).text, buf_str(&tag));
    buf_printf(&path, "p");
    buf_printf(&tag, "t");
    struct image_name name;
    struct err e;
    assert_int_equal(image_name_parse(buf_str(&path), &name, &e), -1);
    assert_int_equal(image_name_parse(buf_str(&tag), &name, &e), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_name_has_one_spelling),
        cmocka_unit_test(a_name_without_a_registry_has_the_default_one),
        cmocka_unit_test(only_our_own_words_mean_the_shipped_image),
        cmocka_unit_test(what_is_no_name_is_refused),
        cmocka_unit_test(paths_and_tags_have_a_longest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
