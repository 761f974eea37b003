#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "tree/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#define PLANT_OUTSIDE                                                                              \
    "mkdir -p outside out/real; echo secret > outside/f; echo inside > out/real/f\n"               \
    "ln -s ../outside out/link; ln -s ../outside/f out/file-link; ln -s real out/near\n"           \
    "find outside -printf '%p %m %n %T@ %C@\\n' > before"
#define OUTSIDE_IS_UNTOUCHED                                                                       \
    "find outside -printf '%p %m %n %T@ %C@\\n' | diff before -\n"                                 \
    "test \"$(ls -A | xargs) $(cat outside/f)\" = 'before out outside secret'"

static struct err unpack_one(enum tar_type type, const char *path, const char *text)
{
    AUTO_BUF struct buf archive = {.max = KIB(64)};
    add_member(&archive, type, path, 0700, text);
    tar_put_end(&archive);
    struct err e;
    unpack_bytes(buf_slice(&archive), SIZE_MAX, "out", &e);
    return e;
}

static void names_cannot_leave_the_root_or_pass_through_links(void **state)
{
    assert_shell(PLANT_OUTSIDE);
    AUTO_FREE char *absolute = mem_format("%s/outside/f", (const char *)*state);
    const char *const names[] = {absolute, "../outside/f", "..",        "real/../../x", "real/../x",
                                 "link/f", "link/new/f",   "./link//f", "file-link/x",  "near/x"};
    for (enum tar_type type = TAR_FILE; type <= TAR_HARDLINK; type++) {
        AUTO_FREE char *twin = mem_format("real/.../..%d", type);
        assert_null(unpack_one(type, twin, "real/f").kind);
        for (size_t i = 0; i < ARRAY_LEN(names); i++)
            assert_ptr_equal(unpack_one(type, names[i], "real/f").kind, &ERR_ESCAPE);
    }
    assert_shell(OUTSIDE_IS_UNTOUCHED);
}

static void link_from_the_same_archive_is_not_followed(void **state)
{
    assert_shell(PLANT_OUTSIDE);
    AUTO_BUF struct buf archive = {.max = KIB(64)};
    add_member(&archive, TAR_SYMLINK, "real/own", 0777, "../../outside");
    add_member(&archive, TAR_FILE, "real/own/f", 0644, "overwritten");
    struct err e;
    assert_int_equal(unpack_bytes(buf_slice(&archive), SIZE_MAX, "out", &e), -1);
    assert_error(e, ERR_ESCAPE, "symbolic link real/own");
    assert_shell("test $(readlink out/real/own) = ../../outside\n" OUTSIDE_IS_UNTOUCHED);
}

static void link_in_the_last_place_is_replaced_and_not_followed(void **state)
{
    assert_shell("mkdir outside out; echo > outside/shared; ln outside/shared out/hard");
    assert_null(unpack_one(TAR_FILE, "hard", "new").kind);
    assert_shell("test \"$(cat out/hard outside/shared)\" = new\n" PLANT_OUTSIDE);
    assert_null(unpack_one(TAR_FILE, "file-link", "new").kind);
    assert_null(unpack_one(TAR_DIRECTORY, "link/", NULL).kind);
    assert_null(unpack_one(TAR_FILE, "link/f", "new").kind);
    assert_shell("test $(cat out/file-link out/link/f) = newnew\n" OUTSIDE_IS_UNTOUCHED);
}

static void hard_links_lead_only_to_regular_files_inside(void **state)
{
    assert_shell(PLANT_OUTSIDE "; mkfifo out/fifo");
    AUTO_FREE char *absolute = mem_format("%s/outside/f", (const char *)*state);
    const struct {
        const char *target;
        const struct err_kind *kind;
    } rows[] = {
        {absolute, &ERR_ESCAPE},    {"../outside/f", &ERR_ESCAPE}, {"link/f", &ERR_ESCAPE},
        {"file-link", &ERR_ESCAPE}, {"real", &ERR_NOT_FILE},       {".", &ERR_NOT_FILE},
        {"fifo", &ERR_NOT_FILE},    {"absent/f", &ERR_NOT_FOUND},  {"real/f", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_ptr_equal(unpack_one(TAR_HARDLINK, "h", rows[i].target).kind, rows[i].kind);
    assert_shell("test out/h -ef out/real/f; test ! -e out/absent\n" OUTSIDE_IS_UNTOUCHED);
}

static void directory_swapped_for_a_link_passes_on_no_mode(void **state)
{
    assert_shell(PLANT_OUTSIDE);
    AUTO_BUF struct buf archive = {.max = KIB(64)};
    add_member(&archive, TAR_DIRECTORY, "d", 0777, NULL);
    tar_put_end(&archive);
    AUTO_FD int fd = dir_open(AT_FDCWD, "out");
    struct unpack *u = unpack_new(fd);
    struct err e = {0};
    assert_int_equal(unpack_write(u, buf_slice(&archive), &e), 0);
    assert_shell("rmdir out/d; ln -s ../outside out/d");
    assert_int_equal(unpack_finish(u, &e), -1);
    assert_error(e, ERR_ESCAPE, "symbolic link d");
    unpack_free(u);
    assert_shell(OUTSIDE_IS_UNTOUCHED);
}

static void special_bits_and_files_are_dropped_and_the_root_keeps_its_mode(void **state)
{
    AUTO_BUF struct buf archive = {.max = KIB(64)};
    add_member(&archive, TAR_DIRECTORY, "./", 0777, NULL);
    add_member(&archive, TAR_FILE, "f", 06775, "x");
    add_member(&archive, TAR_DIRECTORY, "d", 03777, NULL);
    add_member(&archive, TAR_SPECIAL, "fifo", 0666, NULL);
    tar_put_end(&archive);
    AUTO_FD int fd = dir_open(AT_FDCWD, ".");
    struct unpack *u = unpack_new(fd);
    struct err e;
    assert_int_equal(unpack_write(u, buf_slice(&archive), &e), 0);
    assert_int_equal(unpack_finish(u, &e), 0);
    assert_int_equal(unpack_skipped(u), 1);
    unpack_free(u);
    assert_shell("test \"$(stat -c %n:%a . * | xargs)\" = '.:700 d:777 f:775'");
}

static void unusable_names_are_refused(void **state)
{
    assert_shell(PLANT_OUTSIDE "; mkdir -m 555 out/read-only");
    AUTO_FREE char *longest = mem_format("%0255d", 0);
    AUTO_FREE char *too_long = mem_format("%0256d", 0);
    assert_null(unpack_one(TAR_FILE, longest, "x").kind);
    assert_ptr_equal(unpack_one(TAR_FILE, too_long, "x").kind, &ERR_INVALID);
    assert_ptr_equal(unpack_one(TAR_FILE, "", "x").kind, &ERR_BAD_ARCHIVE);
    assert_ptr_equal(unpack_one(TAR_SYMLINK, ".", "x").kind, &ERR_BAD_ARCHIVE);
    assert_ptr_equal(unpack_one(TAR_SYMLINK, "l", "").kind, &ERR_BAD_ARCHIVE);
    assert_ptr_equal(unpack_one(TAR_FILE, "real/f/x", "x").kind, &ERR_NOT_FILE);
    assert_ptr_equal(unpack_one(TAR_FILE, "read-only/f", "x").kind, &ERR_DENIED);
}

static void guards_hold_in_a_box_without_openat2(void **state)
{
    withhold_call(SYS_openat2, 0, ENOSYS);
    names_cannot_leave_the_root_or_pass_through_links(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(names_cannot_leave_the_root_or_pass_through_links),
        scratch_test(link_from_the_same_archive_is_not_followed),
        scratch_test(link_in_the_last_place_is_replaced_and_not_followed),
        scratch_test(hard_links_lead_only_to_regular_files_inside),
        scratch_test(directory_swapped_for_a_link_passes_on_no_mode),
        scratch_test(special_bits_and_files_are_dropped_and_the_root_keeps_its_mode),
        scratch_test(unusable_names_are_refused),
        scratch_test(guards_hold_in_a_box_without_openat2),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
