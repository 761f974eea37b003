#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct atomic_file begin_with(int dir_fd, const char *content)
{
    struct atomic_file f = ATOMIC_FILE_INIT;
    struct err e;
    assert_int_equal(atomic_file_begin(&f, dir_fd, "shown", &e), 0);
    assert_int_equal(fd_write_all(f.fd, content, strlen(content)), 0);
    return f;
}

static struct err write_file(int dir_fd, const char *name, const char *content)
{
    struct atomic_file f = begin_with(dir_fd, content);
    struct err e = {0};
    atomic_file_commit(&f, name, 0666, "shown", &e);
    atomic_file_drop(&f);
    return e;
}

static bool has_unnamed_files(void)
{
    AUTO_FD int fd = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    return fd >= 0;
}

static void check_promises(void)
{
    AUTO_FD int dir_fd = dir_open(AT_FDCWD, ".");
    assert_null(write_file(dir_fd, "f", "old").kind);
    struct atomic_file abandoned = begin_with(dir_fd, "abandoned");
    assert_int_equal(shell("test \"$(ls -A)\" = f") == 0, has_unnamed_files());
    atomic_file_drop(&abandoned);
    assert_shell("test \"$(ls -A) $(cat f) $(stat -c %a f)\" = 'f old 666'; ln -s f link; mkdir d");

    assert_null(write_file(dir_fd, "link", "own").kind);
    assert_shell("test $(cat f link) = oldown");
    assert_null(write_file(dir_fd, "f", "new").kind);
    struct err e = write_file(dir_fd, "d", "never");
    assert_error(e, ERR_NOT_FILE, "shown");
    assert_shell("test \"$(ls -A | xargs) $(cat f)\" = 'd f link new'");
}

static void file_appears_whole_or_not_at_all(void **state)
{
    check_promises();
}

static void process_need_not_be_dumpable(void **state)
{
    assert_int_equal(prctl(PR_SET_DUMPABLE, 0), 0);
    check_promises();
    assert_int_equal(prctl(PR_SET_DUMPABLE, 1), 0);
}

static void read_only_directory_is_an_error_that_names_the_file(void **state)
{
    assert_shell("mkdir -m 555 d");
    AUTO_FD int dir_fd = dir_open(AT_FDCWD, "d");
    struct atomic_file f = ATOMIC_FILE_INIT;
    struct err e = {0};
    assert_int_equal(atomic_file_begin(&f, dir_fd, "d/f", &e), -1);
    assert_error(e, ERR_DENIED, "d/f");
    atomic_file_drop(&f);
}

static void file_system_need_not_have_unnamed_files(void **state)
{
    withhold_call(SYS_openat, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP);
    assert_false(has_unnamed_files());
    check_promises();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(file_appears_whole_or_not_at_all),
        scratch_test(process_need_not_be_dumpable),
        scratch_test(read_only_directory_is_an_error_that_names_the_file),
        scratch_test(file_system_need_not_have_unnamed_files),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
