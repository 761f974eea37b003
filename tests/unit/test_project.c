#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/project/hidden.h"
#include "cli/project/report.h"
#include "tree/project/archive.h"
#include "tree/project/gitignore.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdio.h>

#define SOME_ID "0123456789012345678901234567890123456789"

static void digest_agrees_with_b2sum_however_it_is_fed(void **state)
{
    static const size_t sizes[] = {0, 1, 127, 128, 129, 256, 1000};
    uint8_t bytes[1000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * 7);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct digest whole = digest_of(slice_of(bytes, sizes[i]));
        struct digester d = digester_new();
        for (size_t at = 0; at < sizes[i]; at++)
            digester_add(&d, slice_of(bytes + at, 1));
        struct digest piecewise = digester_finish(&d);
        assert_true(digest_equals(&whole, &piecewise));
        assert_int_equal(file_create(AT_FDCWD, "f", 0644, slice_of(bytes, sizes[i])), 0);
        AUTO_FREE char *check =
            mem_format("test \"$(b2sum -l 256 f)\" = '%s  f'", digest_hex(&whole).text);
        assert_shell(check);
    }
}

/* As a walker would ask: about each directory on the way. */
static bool is_ignored(struct slice rules, const char *path)
{
    AUTO_GITIGNORE struct gitignore ig = {0};
    gitignore_add(&ig, 0, rules);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *directory = slice_dup(slice_of(path, (size_t)(slash - path)));
        if (gitignore_matches(&ig, directory, true))
            return true;
    }
    return gitignore_matches(&ig, path, false);
}

static const char *const RULES[] = {
    "x",
    "/x",
    "x/",
    "a/x",
    "*.o",
    "*.o\n!b.o",
    "a/\n!a/x",
    "a/*\n!a/x",
    "**/x",
    "a/**",
    "a/**/x",
    "**/b/**/x",
    "a/*/x",
    "*/x",
    "a**x",
    "/*",
    "?",
    "[a-c].o",
    "[!b].o",
    "[[:alpha:]]",
    "\\#x",
    "#x",
    "\\!x",
    "x  ",
    "x\\ ",
    "x\r\n",
    "\xef\xbb\xbfx",
    "a/***/x",
    "**",
    "a/**/",
    "*\n!*/\n!*.o",
    "/",
    "a//x",
};
static const char *const PATHS[] = {"x",   "x/y",   "a/x", "a/y", "a/b/x", "a/b/c/x", "c/a/x",
                                    "b.o", "a/c.o", "abx", "#x",  "!x",    "x ",      "a/a/b/x"};

static void ignore_rules_agree_with_git(void **state)
{
    if (shell("git init -q . 2>/dev/null") != 0)
        skip();
    AUTO_BUF struct buf all = {.max = KIB(1)};
    for (size_t j = 0; j < ARRAY_LEN(PATHS); j++)
        buf_printf(&all, "%s\n", PATHS[j]);
    assert_int_equal(file_create(AT_FDCWD, ".git/paths", 0644, buf_slice(&all)), 0);
    for (size_t i = 0; i < ARRAY_LEN(RULES); i++) {
        AUTO_BUF struct buf ours = {.max = KIB(1)}, gits = {.max = KIB(1)};
        for (size_t j = 0; j < ARRAY_LEN(PATHS); j++)
            if (is_ignored(slice_str(RULES[i]), PATHS[j]))
                buf_printf(&ours, "%s\n", PATHS[j]);
        assert_int_equal(file_create(AT_FDCWD, ".gitignore", 0644, slice_str(RULES[i])), 0);
        assert_in_range(
            shell("git -c core.excludesFile=/dev/null check-ignore --stdin <.git/paths >.git/said"),
            0, 1);
        assert_int_equal(file_read(AT_FDCWD, ".git/said", &gits), 0);
        if (strcmp(buf_str(&ours), buf_str(&gits)) != 0)
            fail_msg("for '%s', git ignores\n%sand we\n%s", RULES[i], buf_str(&gits),
                     buf_str(&ours));
    }
}

static void rebased_rules_mean_the_same_in_a_subdirectory(void **state)
{
    for (size_t i = 0; i < ARRAY_LEN(RULES); i++) {
        AUTO_GITIGNORE struct gitignore ig = {0};
        AUTO_BUF struct buf rebased = {.max = KIB(1)};
        gitignore_add(&ig, 0, slice_str(RULES[i]));
        gitignore_rebase(slice_str(RULES[i]), "a", &rebased);
        for (size_t j = 0; j < ARRAY_LEN(PATHS) && !gitignore_matches(&ig, "a", true); j++)
            if (strncmp(PATHS[j], "a/", 2) == 0 &&
                is_ignored(slice_str(RULES[i]), PATHS[j]) !=
                    is_ignored(buf_slice(&rebased), PATHS[j] + 2))
                fail_msg("'%s' became '%s', which differs on %s", RULES[i], buf_str(&rebased),
                         PATHS[j]);
    }
}

static void no_rule_takes_exponential_time(void **state)
{
    AUTO_BUF struct buf rule = {.max = KIB(1)}, path = {.max = KIB(1)};
    append_repeated(&rule, "**/a/", 100);
    append_repeated(&path, "a/", 200);
    buf_printf(&rule, "b/c");
    buf_printf(&path, "c");
    assert_false(is_ignored(buf_slice(&rule), buf_str(&path)));
}

static void paths_are_clean_only_outside_every_spelling_of_git(void **state)
{
    static const char *const clean[] = {"a",   ".gitignore", ".github/x", "a.git/b",
                                        "git", ".git.x",     "...",       "a\\b"};
    static const char *const unclean[] = {"",
                                          "/a",
                                          "a/",
                                          "a//b",
                                          ".",
                                          "a/../b",
                                          ".git",
                                          "a/.Git/b",
                                          ".git. .",
                                          "GIT~1/x",
                                          ".git::$INDEX_ALLOCATION/x",
                                          "a\\.git\\b",
                                          "\xef\xbb\xbf.git",
                                          ".g\xe2\x80\x8cit/x"};
    for (size_t i = 0; i < ARRAY_LEN(clean); i++)
        assert_true(project_path_is_clean(clean[i]));
    for (size_t i = 0; i < ARRAY_LEN(unclean); i++)
        assert_false(project_path_is_clean(unclean[i]));
}

static void credentials_are_told_from_their_lookalikes(void **state)
{
    static const char *const twins[][4] = {
        {".env.local", "", ".env.example", ""},
        {"a/PROD.ENV", "", "environment", ""},
        {"id_ed25519", "", "id_ed25519.pub", "ssh-ed25519 AAAA"},
        {"deploy", "\n-----BEGIN RSA PRIVATE KEY-----\n", "ssh.py",
         "START = '-----BEGIN RSA PRIVATE KEY-----'"},
        {"a.pem", "subject=x\n-----BEGIN PRIVATE KEY-----", "a.pem", "-----BEGIN CERTIFICATE-----"},
        {"config/master.key", "0f3a", "repo.key", "-----BEGIN PGP PUBLIC KEY BLOCK-----"},
        {"sa.json", "{\"private_key\": \"-----BEGIN PRIVATE KEY-----", "b.json",
         "{\"private_key\": 1}"},
        {".npmrc", "//r.example/:_authToken=abc", ".npmrc", "//r.example/:_authToken=${TOKEN}"},
        {".npmrc", "registry=https://me:pw@r.example/", ".npmrc",
         "always-auth=true\n@a:registry=https://r.example/"},
        {".pypirc", "[a]\npassword = abc", ".pypirc", "[a]\nusername = __token__"},
        {"auth.json", "{\"http-basic\": {}}", "en/auth.json", "{\"password\": \"Password\"}"},
        {".kube/config", "", "kube/config", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(twins); i++)
        if (!hidden_file(twins[i][0], slice_str(twins[i][1])) ||
            hidden_file(twins[i][2], slice_str(twins[i][3])))
            fail_msg("wrong about %s or %s", twins[i][0], twins[i][2]);
}

static void urls_lose_their_credentials(void **state)
{
    static const char *const cases[][2] = {
        {"https://me:pw@git.example/r", "https://git.example/r"},
        {"https://token@git.example/r?private_token=x", "https://git.example/r"},
        {"https://me:p/w@x@git.example/r", "https://git.example/r"},
        {"ssh://git:pw@git.example/r", "ssh://git@git.example/r"},
        {"https://git.example/@team/r", "https://git.example/@team/r"},
        {"git@git.example:r.git", "git@git.example:r.git"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUF struct buf out = {.max = KIB(1)};
        hidden_scrub_url(&out, cases[i][0]);
        assert_text(buf_slice(&out), cases[i][1]);
    }
}

static void head_is_read_through_refs_and_no_link(void **state)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, ".");
    assert_shell("mkdir -p refs/heads; echo 'ref: refs/heads/m' >HEAD; echo " SOME_ID " >id");
    assert_string_equal(git_head_read(fd).hex, "");
    assert_shell("ln -s ../../id refs/heads/m");
    assert_string_equal(git_head_read(fd).hex, "");
    assert_shell("rm refs/heads/m; echo 'ref: HEAD' >refs/heads/m");
    assert_string_equal(git_head_read(fd).hex, "");
    assert_shell("rm refs/heads/m; echo '" SOME_ID " refs/heads/m' >packed-refs");
    assert_string_equal(git_head_read(fd).hex, SOME_ID);
}

static int collect(void *out, struct slice bytes, struct err *e)
{
    return buf_append(out, bytes.ptr, bytes.len) ? 0 : -1;
}

static int read_report(const char *removed, size_t cut, struct report *out, struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MIB(1)}, summary = {.max = KIB(1)};
    struct archive a = {.send = collect, .context = &bytes};
    msg_put_str(&summary, SUMMARY_REMOVED, removed);
    msg_put_str(&summary, SUMMARY_DIGEST, SOME_ID);
    archive_put_bytes(&a, "files/d/f", slice_str("content"), e);
    archive_put_link(&a, "files/l", "/etc", &(struct stat){0}, e);
    archive_put_bytes(&a, "summary", buf_slice(&summary), e);
    archive_finish(&a, e);
    archive_free(&a);
    AUTO_FD int fd = dir_open(AT_FDCWD, ".");
    report_free(out);
    report_begin(out, fd);
    for (size_t i = 0; i < bytes.len - cut; i++)
        if (report_write(out, slice_of(bytes.data + i, 1), e) < 0)
            return -1;
    return report_finish(out, e);
}

static void a_report_is_taken_only_whole_and_consistent(void **state)
{
    __attribute__((cleanup(report_free))) struct report r = {0};
    struct err e = {0};
    assert_int_equal(read_report("gone", 0, &r, &e), 0);
    assert_int_equal(r.files.count, 3);
    const struct manifest_entry expected = {.kind = ENTRY_PLAIN,
                                            .digest = digest_of(slice_str("content"))};
    assert_true(entry_is_same(manifest_find(&r.files, "d/f"), &expected));
    assert_shell("test $(cat files/d/f) = content; test $(readlink files/l) = /etc");
    assert_int_equal(read_report("d/f", 0, &r, &e), -1);
    assert_error(e, ERR_BAD_ARCHIVE, "one path twice");
    assert_int_equal(read_report("gone", 1500, &r, &e), -1);
    assert_ptr_equal(e.kind, &ERR_BAD_ARCHIVE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(digest_agrees_with_b2sum_however_it_is_fed),
        scratch_test(ignore_rules_agree_with_git),
        cmocka_unit_test(rebased_rules_mean_the_same_in_a_subdirectory),
        cmocka_unit_test(no_rule_takes_exponential_time),
        cmocka_unit_test(paths_are_clean_only_outside_every_spelling_of_git),
        cmocka_unit_test(credentials_are_told_from_their_lookalikes),
        cmocka_unit_test(urls_lose_their_credentials),
        scratch_test(head_is_read_through_refs_and_no_link),
        scratch_test(a_report_is_taken_only_whole_and_consistent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
