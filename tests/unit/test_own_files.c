#include "support.h"

#include "wire/apt_fit.h"
#include "wire/own_files.h"

#define CALLERS                                                                                    \
    APT_FIT_SYSTEM "distro now\n\n"                                                                \
                   "URIs: http://vendor.test/\nSuites: now\nComponents: main\n\n"                  \
                   "URIs: http://near.test/d\nSuites: now now-updates\nComponents: main\n\n"       \
                   "URIs: http://near.test/s\nSuites: now-security\nComponents: main\n\n"          \
                   "URIs: http://flat.test/\nSuites: /\n"

static void assert_undone(const char *path, const char *content, const char *expected)
{
    AUTO_BUF struct buf out = {.max = KIB(4)};
    assert_int_equal(own_part_undo(path, slice_str(content), &out), expected != NULL);
    assert_string_equal(buf_str(&out), expected ? expected : "");
}

static void only_hutchs_part_of_a_file_is_undone(void **state)
{
    assert_undone("etc/pip.conf", "a\n" OWN_BEGIN ".\nours\n" OWN_END "\nb", "a\nb");
    assert_undone("etc/pip.conf", OWN_BEGIN ", unended\nours\n", "");
    assert_undone("etc/pip.conf", OWN_BEGIN "\n" OWN_WAS "theirs\nours\n" OWN_END, "theirs\n");
    assert_undone("etc/pip.conf", OWN_WAS "a remark\n" OWN_END "\n", NULL);
    assert_undone("etc/pip.conf", "u:*:1:1" OWN_ACCOUNT "/:\n", NULL);
    assert_undone("etc/passwd", "a:x\nu:*:1:1" OWN_ACCOUNT "/:\nb:x\n", "a:x\nb:x\n");
    assert_undone("etc/group", "hutch:x:7:hutch\nuser" OWN_GROUP "1000:\n", "hutch:x:7:hutch\n");
    assert_undone("opt/java/lib/security/cacerts", "..hutch:0..", "");
    assert_undone("opt/java/lib/security/cacerts", "..theirs..", NULL);
    assert_undone("etc/passwd", "", NULL);
}

static void paths_are_told_apart(void **state)
{
    assert_int_equal(own_path_kind("etc/hosts"), OWN_ALWAYS);
    assert_int_equal(own_path_kind("etc/ssl/certs"), OWN_DIRECTORY);
    assert_int_equal(own_path_kind("etc/ssl/certs/0123abcd.0"), OWN_SHARED);
    assert_int_equal(own_path_kind("var/lib/app/.npmrc"), OWN_SHARED);
    assert_int_equal(own_path_kind("workspace/etc/hosts"), OWN_NOT);
    assert_int_equal(own_path_kind("etc/hosts.allow"), OWN_NOT);
}

static void a_directory_is_hutchs_until_the_box_changes_it(void **state)
{
    const struct stat none = {0}, plain = {.st_mode = S_IFDIR | 0755};
    struct stat marked = {.st_mode = S_IFDIR | 0755, .st_uid = 1000};
    struct timespec times[2];
    own_directory_mark(1000, (struct timespec){.tv_sec = 5}, times);
    marked.st_mtim = times[1];
    assert_true(own_directory("out", &marked, &none, true));
    assert_false(own_directory("out", &plain, &none, true));
    marked.st_uid = 70;
    assert_false(own_directory("out", &marked, &none, true));
    assert_true(own_directory("etc/apt/keyrings", &plain, &none, false));
    assert_false(own_directory("etc/apt/keyrings", &plain, &none, true));
    assert_true(own_directory("root", &plain, &plain, false));
    assert_false(own_directory("root", &plain, &(struct stat){.st_mode = S_IFDIR | 0700}, false));
}

/* Checks what apt would read, and that undoing gives the list back. */
static void assert_fitted(const char *release, const char *list, const char *read, const char *rest)
{
    struct apt_fit fit = apt_fit_begin(slice_str(CALLERS), slice_str(release));
    AUTO_BUF struct buf fitted = {.max = KIB(4)};
    AUTO_BUF struct buf active = {.max = KIB(4)};
    AUTO_BUF struct buf added = {.max = KIB(4)};
    bool changed = apt_fit_list(&fit, slice_str(list), &fitted);
    assert_undone("etc/apt/sources.list", buf_str(&fitted), changed ? list : NULL);
    for (struct slice lines = buf_slice(&fitted), line; slice_split(&lines, '\n', &line);)
        if (line.len && line.ptr[0] != '#')
            buf_printf(&active, "%.*s\n", (int)line.len, line.ptr);
    assert_string_equal(buf_str(&active), read);
    apt_fit_rest(&fit, &added);
    AUTO_BUF struct buf hosts = {.max = KIB(4)};
    for (const char *url = buf_str(&added); (url = strstr(url, "//")); url += 2)
        buf_printf(&hosts, "%c", url[2]);
    assert_string_equal(buf_str(&hosts), rest);
}

static void the_default_archive_gives_way_to_the_callers_mirror(void **state)
{
    const char *older = "NAME=x\nID=\"distro\"\nVERSION_CODENAME=old\n";
    assert_fitted(older, "deb [arch=a] http://www.distro.org/distro/ old main # http://a.b/\n",
                  "deb [arch=a] http://near.test/d old main # http://a.b/\n", "");
    assert_fitted(older, "URIs: https://a.distro.com/distro-security http://own.test/\nSuites: o\n",
                  "URIs: http://near.test/s http://own.test/\nSuites: o\n", "");
    assert_fitted(older, "deb http://near.test/d/ old main\n", "deb http://near.test/d/ old main\n",
                  "");
}

static void other_sources_stay_and_gain_only_what_suits(void **state)
{
    static const char *const lists[] = {
        "deb http://notdistro.org/distro old main\n",
        "deb http://a.distro.org.test/distro old main\n",
        "deb http://a.distro.org/archive/distro/2020 old main\n",
        "deb http://old-releases.distro.com/distro old main\n",
        "",
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        assert_fitted("ID=distro\nVERSION_CODENAME=old", lists[i], lists[i], "f");
        assert_fitted("ID=distro\nVERSION_CODENAME=now", lists[i], lists[i], "vnnf");
    }
    const char *foreign = "deb http://a.other.org/other old main\n";
    assert_fitted("ID=other\nVERSION_CODENAME=old", foreign, foreign, "f");
    assert_fitted("", "# deb http://a.distro.org/distro old main\n", "", "f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_hutchs_part_of_a_file_is_undone),
        cmocka_unit_test(paths_are_told_apart),
        cmocka_unit_test(a_directory_is_hutchs_until_the_box_changes_it),
        cmocka_unit_test(the_default_archive_gives_way_to_the_callers_mirror),
        cmocka_unit_test(other_sources_stay_and_gain_only_what_suits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
