#include "support.h"

#include "cli/review/content.h"
#include "cli/review/rules.h"

static const struct rule *rule_for(const char *path)
{
    AUTO_FREE char *folded = rules_fold(path);
    return rules_match(folded);
}

static void names_match_at_any_depth_and_in_any_spelling(void **state)
{
    static const char *const flagged_and_not[][2] = {
        {".envrc", "envrc"},
        {"a/b/.vscode/c/d.json", "a/my.vscode/d.json"},
        {".github/workflows/ci.yml", ".github/ISSUE_TEMPLATE/bug.md"},
        {"SETUP.PY", "test_setup.py"},
        {"\xc5\xbf"
         "etup.py",
         "\xc5\xbe"
         "etup.py"},
        {".hus\xe2\x84\xaay/x", "husky/x"},
        {".env\xe2\x80\x8crc", ".env.example"},
        {".claude. /settings.json", "claude/settings.json"},
        {"x.code-workspace", "x.code-workspaces"},
        {"a/package.json", "package.json/a"},
    };
    for (size_t i = 0; i < ARRAY_LEN(flagged_and_not); i++) {
        assert_non_null(rule_for(flagged_and_not[i][0]));
        assert_null(rule_for(flagged_and_not[i][1]));
    }
    assert_non_null(rules_match_above("a/.cargo"));
    assert_null(rules_match_above("a/.car"));
}

static void other_spellings_of_the_git_directory_are_known(void **state)
{
    static const char *const git_and_not[][2] = {
        {"a/.GiT/config", "a/.github/config"},
        {"GIT~1", "git~10"},
        {".git. ./x", ".git.x/x"},
        {".git::$INDEX_ALLOCATION/x", "a:.git/x"},
        {"a\\.git\\x", "a.git/x"},
        {".gi\xef\xbb\xbft", ".gi\xef\xbbt"},
    };
    for (size_t i = 0; i < ARRAY_LEN(git_and_not); i++) {
        for (size_t j = 0; j < 2; j++) {
            AUTO_FREE char *folded = rules_fold(git_and_not[i][j]);
            assert_int_equal(rules_is_git_dir(folded), j == 0);
        }
    }
}

static void a_manifest_is_flagged_only_for_the_part_that_runs(void **state)
{
    static const struct {
        const char *path, *before, *flagged, *ordinary;
    } cases[] = {
        {"package.json", "", "{\"scripts\":{\"pre\\u0069nstall\":\"x\"}}",
         "{\"scripts\":{\"test\":\"x\"}}"},
        {"package.json", "{}", "{\"scripts\":{},\"scripts\":{}}", "{\"scripts\":{}}"},
        {"package.json", "{\"scripts\":{\"prepare\":\"npm run build\"}}",
         "{\"scripts\":{\"prepare\":\"npm run build\",\"prebuild\":\"x\"}}",
         "{\"scripts\":{\"prepare\":\"npm run build\",\"lint\":\"x\"}}"},
        {"pyproject.toml", "backend-path = [\n'a',\n]\nx = 1", "backend-path = [\n'b',\n]\nx = 1",
         "backend-path = [\n  'a',\n]\nx = 2"},
        {"Cargo.toml", "[package]", "[package]\n\"build\" = 'x.rs'", "[build-dependencies]"},
        {"Cargo.toml", "[package]", "[package]\n\"b\\u0075ild\" = 'x.rs'", "[package]\nname='x'"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct rule *rule = rule_for(cases[i].path);
        assert_true(rules_test(rule, slice_str(cases[i].before), slice_str(cases[i].flagged)));
        assert_false(rules_test(rule, slice_str(cases[i].before), slice_str(cases[i].ordinary)));
    }
}

static void content_is_told_apart_by_what_it_could_do_to_a_terminal(void **state)
{
    const struct {
        struct slice bytes;
        enum content_kind kind;
    } cases[] = {
        {BYTES(""), CONTENT_TEXT},
        {BYTES("a\tb\r\n\f\xc3\xa9 \xe9 \xe2\x80\xa6 \xe2\x80"), CONTENT_TEXT},
        {BYTES("a\rb"), CONTENT_STEERING},
        {BYTES("\033[2J"), CONTENT_STEERING},
        {BYTES("\xc2\x9b"), CONTENT_STEERING},
        {BYTES("\xe2\x80\xae\xe2\x80\xac"), CONTENT_STEERING},
        {BYTES("\xe2\x81\xa6\xe2\x81\xa9"), CONTENT_STEERING},
        {BYTES("console.log('something') // \0"), CONTENT_STEERING},
        {BYTES("#!\0\0\0\0"), CONTENT_STEERING},
        {BYTES("PK\3\4\0\0"), CONTENT_BINARY},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(content_classify(cases[i].bytes, cases[i].bytes.len), cases[i].kind);
    assert_int_equal(content_classify(BYTES("a"), CONTENT_MAX_TEXT + 1), CONTENT_BINARY);
    assert_int_equal(content_classify(BYTES("a"), CONTENT_MAX_PATCHED + 1), CONTENT_HUGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_at_any_depth_and_in_any_spelling),
        cmocka_unit_test(other_spellings_of_the_git_directory_are_known),
        cmocka_unit_test(a_manifest_is_flagged_only_for_the_part_that_runs),
        cmocka_unit_test(content_is_told_apart_by_what_it_could_do_to_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
