#include "cluster/confine.h"

#include "base/allowed_calls.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/restraint.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* For the resolver with its modules, and the system's authorities. */
static const char *const READABLE[] = {
    "/etc",  "/usr",           "/lib", "/lib64",
#ifdef __SANITIZE_ADDRESS__
    "/proc", "/proc/self/exe",
#endif
};

/* A name that this architecture lacks is passed over. There is no fchmod(), which Landlock would
 * allow on any of the user's files that may be read. */
static const char ALLOWED[] =
    "read readv pread64 write writev pwrite64 lseek close fsync fdatasync ftruncate "
    "stat lstat fstat newfstatat statx fstatfs getdents64 readlink readlinkat "
    "access faccessat faccessat2 mkdir mkdirat unlink unlinkat rename renameat renameat2 linkat "
    "sync_file_range dup pipe pipe2 eventfd2 connect bind listen accept4 shutdown "
    "getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg poll "
    "ppoll select pselect6 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 brk mmap munmap mremap "
    "mprotect madvise futex set_robust_list rseq getrandom clock_gettime clock_getres "
    "gettimeofday time clock_nanosleep nanosleep sched_yield sched_getaffinity rt_sigaction "
    "rt_sigprocmask rt_sigreturn sigaltstack restart_syscall getpid gettid getuid geteuid getgid "
#ifdef __SANITIZE_ADDRESS__
    /* To look for leaks from a second process. */
    "prlimit64 prctl clone ptrace wait4 getppid getdents "
#endif
    "getegid sysinfo uname exit exit_group";

int confine_rights(uid_t id, struct err *e)
{
    if (restraint_become(id) < 0)
        return err_sys(e, "give up hutch-cluster's rights");
    return 0;
}

/* Such a file is replaced rather than rewritten, and a rule would hold on to the old one. So it is
 * its directory that can be read, and that of the file to which it leads. */
static int allow_changing_file(int ruleset, const char *path)
{
    char real[PATH_MAX];
    if (!path)
        return 0;
    AUTO_FREE char *given = mem_strdup(path);
    if (realpath(path, real) &&
        restraint_allow(ruleset, dirname(real), LANDLOCK_ACCESS_FS_READ_FILE) < 0)
        return -1;
    return restraint_allow(ruleset, dirname(given), LANDLOCK_ACCESS_FS_READ_FILE);
}

static int hide_files(const struct credentials *c, struct err *e)
{
    if (!restraint_has_landlock())
        return 0;
    const char *changing[] = {"/etc/resolv.conf", c->authority.path, c->token.path,
                              c->certificate.path, c->key.path};
    AUTO_FD int ruleset = restraint_new_ruleset();
    int status = ruleset < 0 ? -1 : restraint_allow(ruleset, ".", RESTRAINT_ALL_RIGHTS);
    for (size_t i = 0; i < ARRAY_LEN(READABLE) && status == 0; i++)
        status = restraint_allow(ruleset, READABLE[i], LANDLOCK_ACCESS_FS_READ_FILE);
    for (size_t i = 0; i < ARRAY_LEN(changing) && status == 0; i++)
        status = allow_changing_file(ruleset, changing[i]);
    if (status < 0 || restraint_enforce(ruleset) < 0)
        return err_sys(e, "confine hutch-cluster with Landlock");
    return 0;
}

/* Landlock judges an open by its access mode. So it would let O_TRUNC empty a file that may only be
 * read, and let the mode 3, which neither reads nor writes, open any file. openat2() is withheld,
 * since a filter cannot see its flags. */
static int allow_opening(scmp_filter_ctx filter, int number, unsigned flags_argument)
{
    static const struct {
        uint64_t mask, value;
    } MODES[] = {{O_ACCMODE | O_TRUNC, O_RDONLY}, {O_ACCMODE, O_WRONLY}, {O_ACCMODE, O_RDWR}};
    int failed = 0;
    for (size_t i = 0; number >= 0 && i < ARRAY_LEN(MODES); i++)
        failed |=
            allow_if(filter, number,
                     SCMP_CMP(flags_argument, SCMP_CMP_MASKED_EQ, MODES[i].mask, MODES[i].value));
    return failed;
}

/* No program can be run, and no Unix socket made that could reach the daemon's or the launcher's.
 */
static int filter_calls(struct err *e)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    bool failed =
        !filter || seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) ||
        allow_named(filter, ALLOWED) || allow_opening(filter, SCMP_SYS(open), 1) ||
        allow_opening(filter, SCMP_SYS(openat), 2) ||
        /* Not F_SETOWN and its like, which would send signals. */
        allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_LE, F_SETFL)) ||
        allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC)) ||
        allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET)) ||
        allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6)) ||
        allow_if(filter, SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_STREAM)) ||
        allow_if(filter, SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_SEQPACKET)) ||
        allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD)) ||
        allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONBIO)) ||
        allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, (uint64_t)getpid())) ||
        allow_if(filter, SCMP_SYS(clone),
                 SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD)) ||
        seccomp_load(filter);
    seccomp_release(filter);
    return failed ? err_set(e, &ERR_UNSUPPORTED, "cannot filter hutch-cluster's system calls") : 0;
}

int confine_reach(const struct credentials *credentials, struct err *e)
{
    return hide_files(credentials, e) < 0 ? -1 : filter_calls(e);
}
