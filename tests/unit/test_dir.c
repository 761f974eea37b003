#include "support.h"

#include "base/dir.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void removal_follows_no_link(void **state)
{
    assert_shell("mkdir -p outside tree/sub; echo kept > outside/f; chmod 500 outside\n"
                 "ln -s ../../outside tree/sub/link; ln -s outside top; ln outside/f tree/hard\n"
                 "mkfifo tree/fifo; ln -s loop tree/loop");
    assert_int_equal(dir_remove_tree(AT_FDCWD, "tree"), 0);
    assert_int_equal(dir_remove_tree(AT_FDCWD, "top"), 0);
    assert_int_equal(dir_remove_tree(AT_FDCWD, "absent"), 0);
    assert_shell("test \"$(ls -A) $(cat outside/f) $(stat -c %a outside)\" = 'outside kept 500'");
}

static void removal_copes_with_any_depth_and_mode(void **state)
{
    static const mode_t modes[] = {0, 0500, 0300, 0600, 0700};
    int fd = dir_open(AT_FDCWD, ".");
    for (size_t depth = 0; depth < 5000; depth++) {
        int child = dir_make_path(fd, "d", 0700);
        assert_int_equal(file_create(child, "f", 0, slice_str("")), 0);
        if (depth)
            assert_int_equal(fchmod(fd, modes[(depth - 1) % ARRAY_LEN(modes)]), 0);
        fd_drop(&fd);
        fd = child;
    }
    fd_drop(&fd);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, before.rlim_max});
    size_t descriptors = count_descriptors();
    assert_int_equal(dir_remove_tree(AT_FDCWD, "d"), 0);
    assert_int_equal(count_descriptors(), descriptors);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_shell("test -z \"$(ls -A)\"");
}

static void removal_reports_a_parent_that_it_may_not_change(void **state)
{
    assert_shell("mkdir -p parent/d; chmod 500 parent");
    AUTO_FD int parent = dir_open(AT_FDCWD, "parent");
    assert_int_equal(dir_remove_tree(parent, "d"), -1);
    assert_int_equal(errno, EACCES);
    assert_shell("chmod 700 parent");
    assert_int_equal(dir_remove_tree(parent, "d"), 0);
}

static void made_paths_stay_beneath_their_root(void **state)
{
    assert_shell("mkdir root outside; ln -s ../outside root/link");
    AUTO_FD int root = dir_open(AT_FDCWD, "root");
    AUTO_FD int made = dir_make_path(root, "/a//b/", 0755);
    assert_true(made >= 0);
    assert_int_equal(dir_make_path(root, "a/../../outside/x", 0755), -1);
    assert_int_equal(dir_make_path(root, "link/x", 0755), -1);
    assert_shell("test -d root/a/b; rmdir outside");
}

static void removal_stops_at_a_mount(void **state)
{
    enum { STOPPED, WENT_ON, CANNOT_MOUNT };
    assert_shell("mkdir -p tree/mount outside; echo kept > outside/f");
    pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
            mount("outside", "tree/mount", "", MS_BIND, NULL) < 0)
            _exit(CANNOT_MOUNT);
        _exit(dir_remove_tree(AT_FDCWD, "tree") < 0 && errno == EXDEV ? STOPPED : WENT_ON);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status == W_EXITCODE(CANNOT_MOUNT, 0))
        skip();
    assert_int_equal(status, W_EXITCODE(STOPPED, 0));
    assert_int_equal(dir_remove_tree(AT_FDCWD, "tree"), 0);
    assert_shell("test -s outside/f");
}

static void removal_works_in_a_box_without_openat2(void **state)
{
    withhold_call(SYS_openat2, 0, ENOSYS);
    removal_follows_no_link(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(removal_follows_no_link),
        scratch_test(removal_copes_with_any_depth_and_mode),
        scratch_test(removal_reports_a_parent_that_it_may_not_change),
        scratch_test(made_paths_stay_beneath_their_root),
        scratch_test(removal_stops_at_a_mount),
        scratch_test(removal_works_in_a_box_without_openat2),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
