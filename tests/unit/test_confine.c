#include "support.h"

#include "base/fd.h"
#include "base/restraint.h"
#include "cluster/confine.h"
#include "gate/confine.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OTHER_USER = 65534, CANNOT_BE_TRIED = 77 };

/* cmocka cannot report from a child. */
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, strerror(errno));          \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

static void try_files(const char *here)
{
    const char *certificate = mem_format("%s/trusted/certificate", here);
    EXPECT(open(certificate, O_RDONLY) >= 0);
    EXPECT(open("/etc/passwd", O_RDONLY) >= 0);
    EXPECT(open(mem_format("%s/home/state.db", here), O_RDONLY) < 0);
    EXPECT(open(mem_format("%s/trusted/link", here), O_RDONLY) < 0);
    EXPECT(open(mem_format("%s/home", here), O_RDONLY | O_DIRECTORY) < 0);
    EXPECT(open(certificate, O_WRONLY) < 0);
    EXPECT(open(certificate, O_RDONLY | O_TRUNC) < 0);
    EXPECT(open(mem_format("%s/trusted/new", here), O_RDONLY | O_CREAT, 0600) < 0);
    EXPECT(unlink(certificate) < 0);
}

static void try_calls(void)
{
    int pair[2];
    EXPECT(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0);
    EXPECT(socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == ENOSYS);
    EXPECT(socket(AF_UNIX, SOCK_SEQPACKET, 0) < 0 && errno == ENOSYS);
    EXPECT(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 && errno == ENOSYS);
    EXPECT(listen(-1, 1) < 0 && errno == ENOSYS);
    EXPECT(kill(getpid(), 0) < 0 && errno == ENOSYS);
    EXPECT(syscall(SYS_tgkill, getpid(), getpid(), 0) == 0);
    EXPECT(syscall(SYS_tgkill, -1, -1, 0) < 0 && errno == ENOSYS);
    EXPECT(fcntl(-1, F_SETOWN, 0) < 0 && errno == ENOSYS);
    EXPECT(execl("/bin/false", "false", NULL) < 0 && errno == ENOSYS);
    EXPECT(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
#ifndef __SANITIZE_ADDRESS__
    EXPECT(syscall(SYS_ptrace, -1, -1, 0, 0) < 0 && errno == ENOSYS);
    EXPECT(fork() < 0 && errno == ENOSYS);
#endif
}

/* Everything is open to everyone, so only the confinement can be what refuses. */
static void assert_confined(bool with_landlock, bool as_ordinary_user)
{
    assert_shell("mkdir trusted home; touch trusted/certificate home/state.db;"
                 "ln -s ../home/state.db trusted/link; chmod -R a+rwX .");
    if (with_landlock && !restraint_has_landlock())
        skip();
    pid_t child = fork();
    if (child == 0) {
        const char *here = getcwd(NULL, 0);
        if (as_ordinary_user)
            become_ordinary_user(NULL);
        if (!with_landlock && geteuid() != 0 && shell("unshare -Urm true 2>/dev/null") != 0)
            _exit(CANNOT_BE_TRIED);
        if (!with_landlock)
            withhold_call(SYS_landlock_create_ruleset, 0, ENOSYS);
        uid_t id = geteuid() == 0 ? OTHER_USER : geteuid();
        const char *const paths[] = {mem_format("%s/trusted", here), "/missing", NULL};
        const char *name = confine(id, paths, &(struct err){0});
        EXPECT(name && strcmp(name, with_landlock ? "seccomp+landlock" : "seccomp+mounts") == 0);
        EXPECT(getuid() == id && geteuid() == id);
        try_files(here);
        try_calls();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_BE_TRIED)
        skip();
    assert_int_equal(status, 0);
}

static void landlock_confines_it(void **state)
{
    assert_confined(true, false);
}

static void landlock_confines_an_ordinary_users(void **state)
{
    assert_confined(true, true);
}

static void mounts_stand_in_for_landlock(void **state)
{
    assert_confined(false, false);
}

static void mounts_stand_in_for_an_ordinary_user_too(void **state)
{
    assert_confined(false, true);
}

static void try_as_cluster(void)
{
    EXPECT(open("record", O_WRONLY | O_CREAT | O_TRUNC, 0600) >= 0);
    EXPECT(open("record", O_RDWR) >= 0);
    int token = open("../given/token", O_RDONLY);
    EXPECT(token >= 0);
    EXPECT(open("../given/token", O_WRONLY) < 0);
    EXPECT(open("../given/token", O_RDONLY | O_TRUNC) < 0);
    EXPECT(open("../state.db", O_RDONLY) < 0);
    EXPECT(open("../state.db", O_ACCMODE) < 0);
    EXPECT(syscall(SYS_openat2, -1, NULL, NULL, 0) < 0 && errno == ENOSYS);
    EXPECT(fd_set_nonblocking(token) == 0 && fcntl(token, F_DUPFD_CLOEXEC, 0) >= 0);
    EXPECT(fcntl(token, F_SETOWN, getpid()) < 0 && errno == ENOSYS);
    EXPECT(fchmod(token, 0666) < 0 && errno == ENOSYS);

    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    struct err e;
    EXPECT(atomic_file_begin(&file, AT_FDCWD, "a key", &e) == 0);
    EXPECT(atomic_file_commit(&file, "key", 0600, "a key", &e) == 0);
}

static void the_cluster_changes_only_its_own_directory(void **state)
{
    if (!restraint_has_landlock())
        skip();
    assert_shell("mkdir own given; echo kept | tee given/token >state.db; chmod -R a+rwX .");
    pid_t child = fork();
    if (child == 0) {
        const struct credentials credentials = {.token.path = "../given/token"};
        struct err e;
        EXPECT(chdir("own") == 0);
        EXPECT(confine_rights(geteuid() == 0 ? OTHER_USER : geteuid(), &e) == 0);
        EXPECT(confine_reach(&credentials, &e) == 0);
        try_as_cluster();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_shell("test -s given/token && test $(stat -c %a own/key) = 600");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(landlock_confines_it),
        scratch_test(landlock_confines_an_ordinary_users),
        scratch_test(mounts_stand_in_for_landlock),
        scratch_test(mounts_stand_in_for_an_ordinary_user_too),
        scratch_test(the_cluster_changes_only_its_own_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
