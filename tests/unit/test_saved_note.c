#include "support.h"

#include "base/fd.h"
#include "wire/msg.h"
#include "wire/saved_note.h"

#include <fcntl.h>
#include <stdio.h>

static const struct saved_note VALID = {
    .walls = WALLS_MICROVM,
    .version = "7.2.22",
    .emulated = true,
    .redirects = true,
    .memory = GIB(2),
    .cpus = 2,
    .disk = GIB(10),
    .shape = SAVED_SHAPE,
    .grant_count = 2,
    .grants = {{"/work", true}, {"/in/data", false}},
    .file_count = 2,
    .files = {{SAVED_RAM, 4096, true, {{1, 2, 3}}}, {SAVED_HOST, 7, false, {{0}}}},
};

static struct saved_note got;

static struct err pass_on(const struct saved_note *note)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    saved_note_put(&m, note);
    assert_false(m.overflowed);
    struct err e = {0};
    int result = saved_note_get(buf_slice(&m), &got, &e);
    assert_int_equal(result, e.kind ? -1 : 0);
    return e;
}

static void note_reads_back(void **state)
{
    assert_null(pass_on(&VALID).kind);
    assert_string_equal(got.version, "7.2.22");
    assert_true(got.walls == WALLS_MICROVM && got.emulated && got.redirects && !got.root);
    assert_true(got.memory == GIB(2) && got.cpus == 2 && got.disk == GIB(10));
    assert_true(got.grant_count == 2 && got.grants[0].live && !got.grants[1].live);
    assert_string_equal(got.grants[1].target, "/in/data");
    const struct saved_file *ram = saved_note_find(&got, SAVED_RAM);
    assert_true(ram->size == 4096 && ram->has_sum);
    assert_true(checksum_equals(&ram->sum, &VALID.files[0].sum));
    assert_false(saved_note_find(&got, SAVED_HOST)->has_sum);
    assert_null(saved_note_find(&got, SAVED_DEVICES));
}

static void largest_note_fits(void **state)
{
    static struct saved_note note;
    note = VALID;
    for (note.grant_count = 0; note.grant_count < LAUNCHER_MAX_GRANTS; note.grant_count++)
        memset(note.grants[note.grant_count].target, 'a', GRANT_TARGET_SIZE - 1);
    for (note.file_count = 0; note.file_count < SAVED_MAX_FILES; note.file_count++)
        snprintf(note.files[note.file_count].name, SAVED_NAME_SIZE, "%031zu", note.file_count);
    assert_null(pass_on(&note).kind);
    assert_int_equal(got.file_count, SAVED_MAX_FILES);
}

static void file_names_stay_in_the_directory(void **state)
{
    static const char *const names[] = {"checkpoint.img", "",        "..", ".a", "a/b", "A",
                                        SAVED_NOTE,       SAVED_HOST};
    static struct saved_note note;
    note = VALID;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        snprintf(note.files[0].name, SAVED_NAME_SIZE, "%s", names[i]);
        assert_int_equal(!pass_on(&note).kind, i == 0);
    }
}

static void note_that_was_cut_short_is_corrupt(void **state)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    saved_note_put(&m, &VALID);
    for (size_t len = 0; len < m.len; len++) {
        struct err e;
        assert_int_equal(saved_note_get(slice_of(m.data, len), &got, &e), -1);
        assert_error(e, ERR_BAD_IMAGE, "corrupt");
    }
}

static void newer_format_is_named(void **state)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    msg_put_u64(&m, SF_FORMAT, SAVED_FORMAT + 1);
    struct err e;
    assert_int_equal(saved_note_get(buf_slice(&m), &got, &e), -1);
    assert_error(e, ERR_UNSUPPORTED, "newer hutch");
}

static struct checksum_text sum_after(const char *script)
{
    assert_shell(script);
    AUTO_FD int fd = open("f", O_RDONLY | O_CLOEXEC);
    struct checksum sum;
    assert_int_equal(checksum_of_file(fd, &sum), 0);
    return checksum_format(sum);
}

#define PUT(text, place) "printf " text " | dd of=f bs=1 seek=" place " conv=notrunc status=none"

static void checksum_sees_content_and_not_holes(void **state)
{
    struct checksum_text sparse = sum_after("truncate -s 3000001 f;" PUT("abc", "1048576"));
    assert_string_equal(sum_after("cp --sparse=never f g; mv g f").text, sparse.text);
    assert_string_not_equal(sum_after("truncate -s +1 f").text, sparse.text);
    assert_string_equal(sum_after("truncate -s -1 f").text, sparse.text);
    assert_string_not_equal(sum_after(PUT("z", "3000000")).text, sparse.text);
    const char *moved = "rm f; truncate -s 3000001 f;" PUT("abc", "2097152");
    assert_string_not_equal(sum_after(moved).text, sparse.text);
}

/* Snapshots and exports store it. */
static void checksum_is_xxh3_of_size_places_and_blocks(void **state)
{
    struct checksum_text wanted =
        checksum_format(checksum_of(BYTES("\0\0\0\0\0\0\x10\3\0\0\0\0\0\0\x10\0"
                                          "abc")));
    assert_string_equal(sum_after(PUT("abc", "4096")).text, wanted.text);
    assert_string_equal(checksum_format(checksum_of(BYTES(""))).text,
                        "99aa06d3014798d86001c324468d497f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(note_reads_back),
        cmocka_unit_test(largest_note_fits),
        cmocka_unit_test(file_names_stay_in_the_directory),
        cmocka_unit_test(note_that_was_cut_short_is_corrupt),
        cmocka_unit_test(newer_format_is_named),
        scratch_test(checksum_sees_content_and_not_holes),
        scratch_test(checksum_is_xxh3_of_size_places_and_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
