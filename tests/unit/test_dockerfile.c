#include "support.h"

#include "cli/build/dockerfile.h"
#include "cli/build/dockerignore.h"
#include "cli/build/paths.h"
#include "cli/build/wording.h"

#include <stdlib.h>
#include <string.h>

#define AUTO_DOCKERFILE __attribute__((cleanup(dockerfile_free)))
#define AUTO_IGNORE __attribute__((cleanup(dockerignore_free)))

static void variables_and_quotes_are_as_in_docker(void **state)
{
    static const char *const cases[][2] = {
        {"$A.${A}x$Ax", "a b.a bx"},
        {"'$A' \"$A\" \\$A", "$A a b $A"},
        {"\"a\\\"b\\n\" c\\ d", "a\"b\\n c d"},
        {"${E:-x} ${E-x} ${U-x} ${A:-x}", "x  x a b"},
        {"${E:+x} ${E+x} ${U+x} ${A:+x}", " x  x"},
        {"${U:-${E:-\"}\"}}", "}"},
        {"${A:-${U:?unused}}", "a b"},
        {"${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#x}", "2.3 3 1.2 1 1.2.3"},
        {"$ 5$ $-", "$ 5$ $-"},
        {"$Q", "'$A"},
        {"${U:?needed}", NULL},
        {"${A/a/b}", NULL},
        {"${}", NULL},
        {"${A", NULL},
        {"'a", NULL},
        {"\"a", NULL},
    };
    AUTO_JSON json_t *variables =
        json_pack("{ssssssss}", "A", "a b", "E", "", "V", "1.2.3", "Q", "'$A");
    const struct wording how = {.variables = variables, .escape = '\\'};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *got = wording_expand(slice_str(cases[i][0]), &how, &(struct err){0});
        assert_string_equal(got ? got : "refused", cases[i][1] ? cases[i][1] : "refused");
    }
}

static void expansion_is_bounded(void **state)
{
    AUTO_BUF struct buf nested = {.max = KIB(4)};
    for (int i = 0; i < 200; i++)
        buf_printf(&nested, i < 100 ? "${A:-" : "}");
    struct err e;
    assert_null(wording_expand(buf_slice(&nested), &(struct wording){.escape = '\\'}, &e));
    assert_non_null(strstr(e.cause, "nested"));

    AUTO_FREE char *half = mem_format("%*s", WORDING_MAX_SIZE / 2, "");
    AUTO_JSON json_t *variables = json_pack("{ss}", "A", half);
    const struct wording how = {.variables = variables, .escape = '\\'};
    AUTO_FREE char *fits = wording_expand(slice_str("$A$A"), &how, &e);
    assert_non_null(fits);
    assert_null(wording_expand(slice_str("$A$A$A"), &how, &e));
}

static void instructions_are_read_in_every_form(void **state)
{
    /* A file, and its last instruction's line and words. */
    static const char *const cases[][2] = {
        {"from a as b", "1 a|b|"},
        {"\xef\xbb\xbf# caf\xe9\r\nFROM a\r\n\r\nUSER\tx \r\n", "4 x|"},
        {"FROM a\rUSER x\r", "2 x|"},
        {"FROM a\nRUN a \\ \n# c\n\n  b\\\nc", "2 /bin/sh|-c|a   bc|"},
        {"FROM a\nRUN echo \\\\\nUSER x", "3 x|"},
        {"FROM a\nRUN a # b", "2 /bin/sh|-c|a # b|"},
        {"# escape=`\nFROM a\nRUN a\\ `\nb", "3 /bin/sh|-c|a\\ b|"},
        {"# c\n# escape=`\nFROM a\nRUN a`", "4 /bin/sh|-c|a`|"},
        {"FROM a\nRUN [\"a\", \"$b\"]", "2 a|$b|"},
        {"FROM a\nRUN [ -f x ]", "2 /bin/sh|-c|[ -f x ]|"},
        {"FROM a\nRUN echo $((1 << 2)) '<<a' <<<b", "2 /bin/sh|-c|echo $((1 << 2)) '<<a' <<<b|"},
        {"FROM a\nRUN echo $((1 <<2)) <<E\nE", "2 /bin/sh|-c|echo $((1 <<2)) <<E\nE\n|"},
        {"FROM a\nRUN <<-'E'\n\t# a\\\n\n\tE", "2 /bin/sh|-c|# a\\\n\n|"},
        {"FROM a\nRUN cat <<A << B\r\n1\r\nA\r\nB", "2 /bin/sh|-c|cat <<A << B\n1\nA\nB\n|"},
        {"FROM a\nRUN <<E\nADD\nE\nUSER x", "5 x|"},
        {"FROM a\nENV A=\"1 2\" B= C=${D:-x y}", "2 A|\"1 2\"|B||C|${D:-x y}|"},
        {"FROM a\nENV A  1 B=2", "2 A|1 B=2|"},
        {"FROM a\nARG A B=1", "2 A|null|B|1|"},
        {"FROM a\nCOPY --from=b --chmod=0644 [\"it's\", \"d\"]", "2 it's|d|"},
        {"FROM a\nCMD []", "2 "},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_DOCKERFILE struct dockerfile file = {0};
        struct err e;
        if (dockerfile_parse("D", slice_str(cases[i][0]), &file, &e) < 0)
            fail_msg("%s: %s", cases[i][0], e.cause);
        const struct instruction *last = &file.items[file.count - 1];
        AUTO_BUF struct buf got = {.max = KIB(1)};
        buf_printf(&got, "%d ", last->line);
        for (size_t n = 0; n < json_array_size(last->words); n++) {
            const char *word = json_string_value(json_array_get(last->words, n));
            buf_printf(&got, "%s|", word ? word : "null");
        }
        assert_string_equal(buf_str(&got), cases[i][1]);
    }
}

static void a_fault_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "D has no FROM"},
        {"ARG A\nENV A=b\nFROM a", "D:2: ENV comes before any FROM"},
        {"#\n# escape=x", "D has no FROM"},
        {"# escape=x", "D:1: the escape directive"},
        {"FROM a b", "D:1: this FROM is malformed"},
        {"FROM a AS 1", "D:1: this FROM is malformed"},
        {"FROM a\nRUN \\\n\n", "D:2: RUN needs"},
        {"FROM a\nRUN []", "D:2: this RUN is malformed"},
        {"FROM a\nCMD [1]", "D:2: the JSON form"},
        {"FROM a\nRUN <<E\nx", "D:2: the here-document never ends"},
        {"FROM a\nRUN <<E\n#!/bin/x\nE", "D:2: a here-document that begins with #!"},
        {"FROM a\nENV A", "D:2: this ENV is malformed"},
        {"FROM a\nENV A=1 B", "D:2: this ENV is malformed"},
        {"FROM a\nENV A=caf\xe9", "D:2: the line is not UTF-8"},
        {"FROM a\nCOPY a", "D:2: this COPY is malformed"},
        {"FROM a\nCOPY --chmod=u+x a b", "D:2: --chmod=u+x is not supported"},
        {"FROM a\nCOPY --from a b c", "D:2: --from must be given once"},
        {"FROM a\nRUN --from=a b", "D:2: RUN --from is not supported"},
        {"FROM a\nWORKDIR \"a", "D:2: a closing \" is missing"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_DOCKERFILE struct dockerfile file = {0};
        struct err e = {0};
        dockerfile_parse("D", slice_str(cases[i][0]), &file, &e);
        if (strncmp(e.cause, cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("%s: %s", cases[i][0], e.cause);
    }
}

static void stages_are_counted(void **state)
{
    AUTO_BUF struct buf text = {.max = KIB(4)};
    for (int count = 1; count <= DOCKERFILE_MAX_STAGES + 1; count++) {
        buf_printf(&text, "FROM a\n");
        AUTO_DOCKERFILE struct dockerfile file = {0};
        assert_int_equal(dockerfile_parse("D", buf_slice(&text), &file, &(struct err){0}),
                         count > DOCKERFILE_MAX_STAGES ? -1 : 0);
    }
}

static void dockerignore_has_dockers_rules_and_not_gits(void **state)
{
    static const struct {
        const char *rules, *path;
        enum gather_verdict verdict;
    } cases[] = {
        {"*.log", "a.log", GATHER_LEAVE},
        {"*.log", "d/a.log", GATHER_TAKE},
        {"**/*.log", "a.log", GATHER_LEAVE},
        {"**/*.log", "d/e/a.log", GATHER_LEAVE},
        {"**/b", "ab", GATHER_TAKE},
        {"**.log", "d/a.log", GATHER_LEAVE},
        {"a/**/b", "a/b/c", GATHER_LEAVE},
        {"a/**", "a", GATHER_TAKE},
        {"a/**", "a/b", GATHER_LEAVE},
        {"\xef\xbb\xbf ./a//b/ \r\n", "a/b/c", GATHER_LEAVE},
        {"/a", "ab", GATHER_TAKE},
        {"../a\n.\n/", "a", GATHER_TAKE},
        {"#a", "#a", GATHER_TAKE},
        {"\\#a", "#a", GATHER_LEAVE},
        {"a?c",
         "a\xc3\xa9"
         "c",
         GATHER_LEAVE},
        {"a?c", "a/c", GATHER_TAKE},
        {"[a-c][^x]", "by", GATHER_LEAVE},
        {"[a-c][^x]", "bx", GATHER_TAKE},
        {"*\n!src", "src/a", GATHER_TAKE},
        {"*\n! src/*.c", "src", GATHER_SEARCH},
        {"*\n!src/*.c", "lib", GATHER_LEAVE},
        {"*\n!src/*.c\nsrc/a*", "src/a.c", GATHER_LEAVE},
        {"!a/b\na", "a", GATHER_LEAVE},
        {"*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", GATHER_TAKE},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_IGNORE struct dockerignore ignore = {0};
        assert_int_equal(
            dockerignore_parse("I", slice_str(cases[i].rules), &ignore, &(struct err){0}), 0);
        if (dockerignore_judge(&ignore, cases[i].path) != cases[i].verdict)
            fail_msg("%s on %s", cases[i].rules, cases[i].path);
    }
    const struct slice malformed[] = {slice_str("a\n["), slice_str("!"), slice_of("a\0", 2)};
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++) {
        AUTO_IGNORE struct dockerignore ignore = {0};
        assert_int_equal(dockerignore_parse("I", malformed[i], &ignore, &(struct err){0}), -1);
    }
}

static void paths_are_cleaned_by_their_text(void **state)
{
    static const char *const cases[][3] = {
        {"", "a", "/a"}, {"/a/b", "../c//./d/", "/a/c/d"}, {"/a", "/../..", "/"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *clean = paths_clean(cases[i][0], cases[i][1]);
        assert_string_equal(clean, cases[i][2]);
    }
    assert_true(paths_climb_out("a/../../a"));
    assert_false(paths_climb_out("./a/../..b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_and_quotes_are_as_in_docker),
        cmocka_unit_test(expansion_is_bounded),
        cmocka_unit_test(instructions_are_read_in_every_form),
        cmocka_unit_test(a_fault_is_named_with_its_line),
        cmocka_unit_test(stages_are_counted),
        cmocka_unit_test(dockerignore_has_dockers_rules_and_not_gits),
        cmocka_unit_test(paths_are_cleaned_by_their_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
