#include "base/mem.h"
#include "gate/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A name that this architecture lacks is passed over. What is not listed fails with ENOSYS, so that
 * a newer C library falls back rather than dies. */
static const char ALLOWED[] =
    "read readv write writev splice pipe2 close lseek stat fstat newfstatat "
    "connect shutdown sendto sendmsg recvfrom recvmsg getsockopt setsockopt getsockname "
    "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 poll ppoll futex restart_syscall "
    "clock_gettime clock_getres gettimeofday time brk munmap mremap madvise getrandom "
    "uname sysinfo getpid gettid getuid geteuid getgid getegid "
#ifdef __SANITIZE_ADDRESS__
    /* To name the functions in a report, and to look for leaks from a second process. */
    "readlink readlinkat sigaltstack prlimit64 prctl clone ptrace wait4 getppid getdents "
    "getdents64 sched_yield "
#endif
    "rt_sigaction rt_sigprocmask rt_sigreturn exit exit_group";

/* The kernel ignores the upper half of an int argument, so a rule must too. */
#define INT_IS(argument, value)                                                                    \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value                                            \
    }
#define LACKS(argument, bits)                                                                      \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, bits, 0                                                      \
    }
#define TYPE_IS(type)                                                                              \
    {                                                                                              \
        1, SCMP_CMP_MASKED_EQ, 0xf, type                                                           \
    }

enum { WRITING = O_ACCMODE | O_CREAT | O_TRUNC | O_PATH };

static const struct rule {
    int call;
    struct scmp_arg_cmp when[3];
} CONDITIONAL[] = {
    {SCMP_SYS(open), {LACKS(1, WRITING)}},
    {SCMP_SYS(openat), {LACKS(2, WRITING)}},
    {SCMP_SYS(mmap), {LACKS(2, PROT_EXEC)}},
    {SCMP_SYS(mprotect), {LACKS(2, PROT_EXEC)}},
    /* Not F_SETOWN, which would send signals. */
    {SCMP_SYS(fcntl), {INT_IS(1, F_GETFL)}},
    {SCMP_SYS(fcntl), {INT_IS(1, F_SETFL)}},
    {SCMP_SYS(fcntl), {INT_IS(1, F_GETFD)}},
    {SCMP_SYS(fcntl), {INT_IS(1, F_SETFD)}},
    {SCMP_SYS(fcntl), {INT_IS(1, F_SETPIPE_SZ)}},
    {SCMP_SYS(ioctl), {INT_IS(1, FIONREAD)}},
    {SCMP_SYS(fcntl), {INT_IS(1, F_DUPFD_CLOEXEC)}},
    /* Unlike a pair for datagrams, neither end of this can be pointed elsewhere. */
    {SCMP_SYS(socketpair), {INT_IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM)}},
    /* No other Unix socket, so no way to the daemon's or the launcher's. */
    {SCMP_SYS(socket), {INT_IS(0, AF_INET), TYPE_IS(SOCK_STREAM), INT_IS(2, 0)}},
    {SCMP_SYS(socket), {INT_IS(0, AF_INET), TYPE_IS(SOCK_DGRAM), INT_IS(2, 0)}},
    {SCMP_SYS(socket), {INT_IS(0, AF_INET6), TYPE_IS(SOCK_STREAM), INT_IS(2, 0)}},
    {SCMP_SYS(socket), {INT_IS(0, AF_INET6), TYPE_IS(SOCK_DGRAM), INT_IS(2, 0)}},
    {SCMP_SYS(socket), {INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE)}},
};

static int allow(scmp_filter_ctx filter, const struct rule *rule)
{
    unsigned count = 0;
    while (count < ARRAY_LEN(rule->when) && rule->when[count].op)
        count++;
    return rule->call < 0
               ? 0
               : seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call, count, rule->when);
}

int confine_system_calls(struct err *e)
{
    const struct rule abort_itself = {SCMP_SYS(tgkill), {INT_IS(0, (uint64_t)getpid())}};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int failure =
        filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    AUTO_FREE char *names = mem_strdup(ALLOWED);
    for (char *rest = names, *name; !failure && (name = strsep(&rest, " "));)
        failure = allow(filter, &(struct rule){.call = seccomp_syscall_resolve_name(name)});
    for (size_t i = 0; i < ARRAY_LEN(CONDITIONAL) && !failure; i++)
        failure = allow(filter, &CONDITIONAL[i]);
    if (!failure)
        failure = allow(filter, &abort_itself);
    if (!failure)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    if (failure)
        return err_set(e, &ERR_UNSUPPORTED, "cannot load the gate's seccomp filter: %s",
                       strerror(-failure));
    return 0;
}
