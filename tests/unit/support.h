/* support.h: what the unit tests share. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "base/mem.h"
#include "wire/tar.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A string literal with any NULs that it holds. */
#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)

#define assert_slice(actual, expected)                                                             \
    do {                                                                                           \
        struct slice actual_ = (actual), expected_ = (expected);                                   \
        assert_int_equal(actual_.len, expected_.len);                                              \
        assert_memory_equal(actual_.ptr, expected_.ptr, actual_.len);                              \
    } while (0)

#define assert_text(actual, text) assert_slice(actual, slice_str(text))

#define assert_error(e, wanted_kind, part_of_cause)                                                \
    do {                                                                                           \
        const struct err found_ = (e);                                                             \
        if (found_.kind != &(wanted_kind) || !strstr(found_.cause, part_of_cause))                 \
            fail_msg("wanted %s with '%s', got %s: %s", (wanted_kind).code, part_of_cause,         \
                     found_.kind ? found_.kind->code : "no error", found_.cause);                  \
    } while (0)

/* A test that runs in an empty working directory of its own. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);
/* A group set-up. Root ignores modes, so tests about them must not run as root. */
int become_ordinary_user(void **state);

/* Runs a script with `sh -e`, and returns its exit status. */
int shell(const char *script);
#define assert_shell(script) assert_int_equal(shell(script), 0)
/* Makes a system call fail from now on, so a test that does this runs last. With `flags`, only
 * when its third argument has one of them. */
void withhold_call(int number, uint32_t flags, int errnum);
size_t count_descriptors(void);
void append_repeated(struct buf *out, const char *text, size_t times);

/* Appends a member. `text` is a file's content or a link's target. */
void add_member(struct buf *archive, enum tar_type type, const char *path, uint32_t mode,
                const char *text);
/* Unpack into a directory, which is made if it is missing, in pieces of the given size. */
int unpack_bytes(struct slice archive, size_t piece, const char *directory, struct err *e);
int unpack_file(const char *archive, const char *directory, struct err *e);
