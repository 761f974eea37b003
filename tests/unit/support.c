#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "tree/unpack.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, MEMBER_MTIME = 1000000000 };

int scratch_enter(void **state)
{
    char *path = mem_strdup("/tmp/hutch-unit-XXXXXX");
    *state = path;
    umask(022);
    return mkdtemp(path) ? chdir(path) : -1;
}

int scratch_leave(void **state)
{
    AUTO_FREE char *path = *state;
    return chdir("/") < 0 ? -1 : dir_remove_tree(AT_FDCWD, path);
}

int become_ordinary_user(void **state)
{
    (void)state;
    if (geteuid() != 0)
        return 0;
    if (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0)
        return -1;
    return prctl(PR_SET_DUMPABLE, 1); /* LeakSanitizer traces the process */
}

int shell(const char *script)
{
    char *const argv[] = {"sh", "-ec", (char *)script, NULL};
    char *const envp[] = {"PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8", "HOME=/nonexistent", NULL};
    /* stdout carries the test results. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    int status = -1;
    if (posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, envp) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void withhold_call(int number, uint32_t flags, int errnum)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, flags != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errnum),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_LEN(steps), steps};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void append_repeated(struct buf *out, const char *text, size_t times)
{
    for (size_t i = 0; i < times; i++)
        assert_true(buf_append(out, text, strlen(text)));
}

void add_member(struct buf *archive, enum tar_type type, const char *path, uint32_t mode,
                const char *text)
{
    struct tar_entry entry = {.type = type, .path = path, .mode = mode, .mtime = {MEMBER_MTIME, 0}};
    if (type == TAR_FILE)
        entry.size = strlen(text);
    else
        entry.link = text;
    assert_true(tar_put_header(archive, &entry));
    assert_true(buf_append(archive, text, entry.size));
    assert_true(tar_put_padding(archive, entry.size));
}

int unpack_bytes(struct slice archive, size_t piece, const char *directory, struct err *e)
{
    size_t descriptors = count_descriptors();
    mkdir(directory, 0755);
    int fd = dir_open(AT_FDCWD, directory);
    assert_true(fd >= 0);
    struct unpack *u = unpack_new(fd);
    *e = (struct err){0};
    int result = 0;
    for (struct slice part; result == 0 && archive.len;) {
        slice_take(&archive, min_u64(archive.len, piece), &part);
        result = unpack_write(u, part, e);
    }
    if (result == 0)
        result = unpack_finish(u, e);
    unpack_free(u);
    fd_drop(&fd);
    assert_int_equal(count_descriptors(), descriptors);
    return result;
}

int unpack_file(const char *archive, const char *directory, struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MIB(64)};
    assert_int_equal(file_read(AT_FDCWD, archive, &bytes), 0);
    return unpack_bytes(buf_slice(&bytes), 1000, directory, e);
}
