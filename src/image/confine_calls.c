#include "image/confine.h"

#include "base/allowed_calls.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static const char EVERY_JOB[] =
    "read readv pread64 write writev pwrite64 lseek close fcntl flock fsync ftruncate open openat "
    "openat2 stat lstat fstat newfstatat statx fstatfs getdents64 readlink readlinkat access "
    "faccessat faccessat2 unlinkat renameat renameat2 poll ppoll recvmsg brk mmap munmap mremap "
    "mprotect madvise futex getrandom clock_gettime gettimeofday clock_nanosleep nanosleep "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall getpid gettid getuid "
    "geteuid getgid getegid sched_yield sysinfo uname exit exit_group";
static const char FOR_TREES[] =
    "mkdirat mknodat symlinkat linkat fchown fchownat fchmod fchmodat utimensat fgetxattr "
    "flistxattr fsetxattr fremovexattr syncfs copy_file_range";
static const char FOR_THE_NETWORK[] =
    "connect bind shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg "
    "recvfrom select pselect6 pipe pipe2 eventfd2 set_robust_list rseq";

/* No Unix socket that could be connected: the host's abstract ones are in this network namespace.
 */
static int allow_network(scmp_filter_ctx filter)
{
    return allow_named(filter, FOR_THE_NETWORK) |
           allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET)) |
           allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6)) |
           allow_if(filter, SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_STREAM)) |
           allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD)) |
           allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONBIO)) |
           /* libcurl looks names up on a thread. */
           allow_if(filter, SCMP_SYS(clone),
                    SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
}

int confine_helper_calls(enum image_job job, struct err *e)
{
    /* ENOSYS makes the C library fall back, from clone3 for instance. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    bool failed = !filter || seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) ||
                  allow_named(filter, EVERY_JOB) ||
                  (job == IMAGE_PULL ? allow_network(filter) : allow_named(filter, FOR_TREES)) ||
                  seccomp_load(filter);
    seccomp_release(filter);
    return failed ? err_set(e, &ERR_UNSUPPORTED, "cannot filter the image helper's system calls")
                  : 0;
}
