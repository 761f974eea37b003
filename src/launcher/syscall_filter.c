#include "launcher/syscall_filter.h"

#include "base/fd.h"
#include "base/mem.h"
#include "launcher/filter_network.h"
#include "launcher/filter_rules.h"
#include "walls/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A name that this architecture lacks is passed over. What is not listed fails with ENOSYS, so that
 * programs fall back as on an older kernel; clone3 relies on that, as its flags cannot be seen. */
static const char ALLOWED[] =
    /* files */
    "open openat openat2 creat close close_range read write readv writev pread64 pwrite64 preadv "
    "pwritev preadv2 pwritev2 lseek dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee "
    "vmsplice copy_file_range truncate ftruncate fallocate fadvise64 readahead fsync fdatasync "
    "sync_file_range syncfs sync stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link "
    "linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2 chmod "
    "fchmod fchmodat chown fchown lchown fchownat umask utime utimes utimensat futimesat getxattr "
    "lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr removexattr "
    "lremovexattr fremovexattr memfd_create "
    /* waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup "
    "io_destroy io_submit io_cancel io_getevents io_pgetevents futex futex_waitv "
    /* memory */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall "
    "membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind "
    /* processes; debuggers reach only what the box's own ids and PID namespace hold */
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid setpgid "
    "getpgrp getsid setsid prctl arch_prctl set_tid_address set_robust_list get_robust_list rseq "
    "getrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get ioprio_set getcpu "
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getattr "
    "sched_setattr sched_getscheduler sched_setscheduler sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval pidfd_open pidfd_send_signal ptrace "
    "process_vm_readv process_vm_writev seccomp landlock_create_ruleset landlock_add_rule "
    "landlock_restrict_self restart_syscall "
    /* ids */
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid "
    "setfsuid "
    "setgid setregid setresgid setfsgid setgroups capget capset "
    /* signals and time */
    "kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack pause alarm getitimer setitimer "
    "timer_create timer_settime timer_gettime timer_getoverrun timer_delete nanosleep "
    "clock_nanosleep clock_gettime clock_getres gettimeofday time times "
    /* sockets, once made */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg "
    /* System V and POSIX IPC, and the rest */
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr uname sysinfo getrandom";

/* Unlisted too, but EPERM tells people more truly why. */
static const char FORBIDDEN[] =
    "mount umount2 pivot_root fsopen fsconfig fsmount fspick open_tree move_mount "
    "mount_setattr setns sethostname setdomainname io_uring_setup io_uring_enter io_uring_register "
    "bpf perf_event_open userfaultfd add_key request_key keyctl open_by_handle_at pidfd_getfd "
    "fanotify_init init_module finit_module delete_module kexec_load kexec_file_load reboot swapon "
    "swapoff acct quotactl syslog settimeofday clock_settime iopl ioperm vhangup";

/* Newer than some libseccomp releases; the number is the same on every architecture. */
enum { NUMBER_OF_FCHMODAT2 = 452 };

static const uint64_t NAMESPACE_FLAGS[] = {CLONE_NEWUSER,  CLONE_NEWNS,  CLONE_NEWPID,
                                           CLONE_NEWNET,   CLONE_NEWIPC, CLONE_NEWUTS,
                                           CLONE_NEWCGROUP};

/* Chromium's sandbox starts with no fewer. Without a mount namespace, nothing can be mounted. */
static const uint64_t NESTED_NAMESPACES = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

/* Protocols are listed as well as families: the kernel would load a module for the others. */
static void allow_sockets(struct rules *rules)
{
    static const int inet[][2] = {
        {SOCK_STREAM, 0},          {SOCK_STREAM, IPPROTO_TCP}, {SOCK_DGRAM, 0},
        {SOCK_DGRAM, IPPROTO_UDP}, {SOCK_DGRAM, IPPROTO_ICMP}, {SOCK_DGRAM, IPPROTO_ICMPV6},
    };
    for (size_t i = 0; i < 2 * ARRAY_LEN(inet); i++)
        add(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
            (const struct scmp_arg_cmp[]){int_is(0, i % 2 ? AF_INET6 : AF_INET),
                                          masked(1, 0xf, (uint64_t)inet[i / 2][0]),
                                          int_is(2, (uint64_t)inet[i / 2][1])});
    add(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
        (const struct scmp_arg_cmp[]){int_is(0, AF_NETLINK), int_is(2, NETLINK_ROUTE)});
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), int_is(0, AF_UNIX));
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(socketpair), int_is(0, AF_UNIX));
}

static void write_allow_list(struct rules *rules)
{
    add_named(rules, SCMP_ACT_ALLOW, ALLOWED);
    add_named(rules, SCMP_ACT_ERRNO(EPERM), FORBIDDEN);
    add_named(rules, rules->namespaces ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM), "chroot");
    add(rules, SCMP_ACT_ALLOW, NUMBER_OF_FCHMODAT2, 0, NULL);
    uint64_t namespaces = 0;
    for (size_t i = 0; i < ARRAY_LEN(NAMESPACE_FLAGS); i++)
        namespaces |= NAMESPACE_FLAGS[i] & ~rules->namespaces;
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(clone), masked(0, namespaces, 0));
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(unshare),
             masked(0, ~(rules->namespaces | CLONE_FILES | CLONE_FS | CLONE_SYSVSEM), 0));
    static const uint32_t personas[] = {PER_LINUX, ADDR_NO_RANDOMIZE, UINT32_MAX};
    for (size_t i = 0; i < ARRAY_LEN(personas); i++)
        add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(personality), int_is(0, personas[i]));
    allow_sockets(rules);
}

static void write_runsc_list(struct rules *rules)
{
    add_named(rules, SCMP_ACT_ALLOW, ALLOWED);
    add_named(rules, SCMP_ACT_ALLOW, "clone unshare mount umount2 pivot_root chroot");
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), int_is(0, AF_UNIX));
    add_when(rules, SCMP_ACT_ALLOW, SCMP_SYS(socketpair), int_is(0, AF_UNIX));
}

/* When a box ends, as after each checkpoint, gVisor shuts down the channels, which must live on. */
static void write_no_shutdown(struct rules *rules)
{
    add(rules, SCMP_ACT_ERRNO(0), SCMP_SYS(shutdown), 0, NULL);
}

static void write_refusals(struct rules *rules)
{
    /* Typing into a terminal, choosing its line discipline, and stepping outside a quota. */
    static const unsigned long requests[] = {
        TIOCSTI,
        TIOCLINUX,
        TIOCSETD,
        BTRFS_IOC_SUBVOL_CREATE,
        BTRFS_IOC_SUBVOL_CREATE_V2,
        BTRFS_IOC_SNAP_CREATE,
        BTRFS_IOC_SNAP_CREATE_V2,
    };
    for (size_t i = 0; i < ARRAY_LEN(requests); i++)
        add_when(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), int_is(1, requests[i]));
    /* The allow-list already refuses what follows; this gives it the usual errno. */
    for (size_t i = 0; i < ARRAY_LEN(NAMESPACE_FLAGS); i++) {
        if (NAMESPACE_FLAGS[i] & rules->namespaces)
            continue;
        struct scmp_arg_cmp asks = masked(0, NAMESPACE_FLAGS[i], NAMESPACE_FLAGS[i]);
        add_when(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), asks);
        add_when(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), asks);
    }
    /* useradd and su go on without the audit socket only if it fails in this way. */
    add(rules, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket), 2,
        (const struct scmp_arg_cmp[]){int_is(0, AF_NETLINK), {2, SCMP_CMP_NE, NETLINK_ROUTE, 0}});
    for (int family = AF_INET; family <= AF_INET6; family += AF_INET6 - AF_INET)
        add(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 2,
            (const struct scmp_arg_cmp[]){int_is(0, (uint64_t)family), masked(1, 0xf, SOCK_RAW)});
    add_when(rules, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket),
             (struct scmp_arg_cmp){0, SCMP_CMP_GT, AF_NETLINK, 0});
}

static void write_nesting_list(struct rules *rules)
{
    rules->namespaces = NESTED_NAMESPACES;
    write_allow_list(rules);
}

static void write_nesting_refusals(struct rules *rules)
{
    rules->namespaces = NESTED_NAMESPACES;
    write_refusals(rules);
}

static void write_no_setuid(struct rules *rules)
{
    static const struct {
        int number;
        unsigned mode_argument;
    } calls[] = {
        {SCMP_SYS(chmod), 1}, {SCMP_SYS(fchmod), 1}, {SCMP_SYS(fchmodat), 2},
        {SCMP_SYS(creat), 1}, {SCMP_SYS(mknod), 1},  {SCMP_SYS(mknodat), 2},
        {SCMP_SYS(open), 2},  {SCMP_SYS(openat), 3}, {NUMBER_OF_FCHMODAT2, 2},
    };
    static const uint64_t bits[] = {S_ISUID, S_ISGID};
    static const uint64_t creating[] = {O_CREAT, O_TMPFILE};
    for (size_t i = 0; i < 2 * ARRAY_LEN(calls); i++) {
        int number = calls[i / 2].number;
        unsigned mode = calls[i / 2].mode_argument;
        struct scmp_arg_cmp has_bit = masked(mode, bits[i % 2], bits[i % 2]);
        if (number != SCMP_SYS(open) && number != SCMP_SYS(openat)) {
            add_when(rules, SCMP_ACT_ERRNO(EPERM), number, has_bit);
            continue;
        }
        for (size_t k = 0; k < ARRAY_LEN(creating); k++)
            add(rules, SCMP_ACT_ERRNO(EPERM), number, 2,
                (const struct scmp_arg_cmp[]){masked(mode - 1, creating[k], creating[k]), has_bit});
    }
    add(rules, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0, NULL); /* its mode cannot be seen */
}

static int compile(uint32_t otherwise, void (*write_rules)(struct rules *), struct buf *out)
{
    struct rules rules = {.filter = seccomp_init(otherwise)};
    AUTO_FD int fd = memfd_create("filter", MFD_CLOEXEC);
    if (!rules.filter)
        return -ENOMEM;
    rules.failure = fd < 0 ? -errno : seccomp_attr_set(rules.filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    if (!rules.failure)
        rules.failure =
            seccomp_attr_set(rules.filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    write_rules(&rules);
    int failure = rules.failure ? rules.failure : seccomp_export_bpf(rules.filter, fd);
    seccomp_release(rules.filter);
    *out = (struct buf){.max = BPF_MAXINSNS * sizeof(struct sock_filter)};
    if (!failure && (lseek(fd, 0, SEEK_SET) < 0 || fd_read_into(fd, out, out->max) <= 0))
        return -EIO;
    return failure;
}

int syscall_filters_build(struct syscall_filters *out, struct err *e)
{
    int failure = compile(SCMP_ACT_ERRNO(ENOSYS), write_allow_list, &out->allow_list);
    if (!failure)
        failure = compile(SCMP_ACT_ALLOW, write_refusals, &out->refusals);
    if (!failure)
        failure = compile(SCMP_ACT_ALLOW, write_no_setuid, &out->no_setuid);
    if (failure)
        return err_set(e, &ERR_UNSUPPORTED, "cannot build the seccomp filter: %s",
                       strerror(-failure));
    return 0;
}

static int load(const struct buf *program)
{
    return rights_load_filter(buf_slice(program));
}

int syscall_filters_load(const struct syscall_filters *filters, bool writes_to_host, struct err *e)
{
    /* Where two refuse a call, the later one's errno is seen. */
    if (load(&filters->allow_list) < 0 || load(&filters->refusals) < 0 ||
        (writes_to_host && load(&filters->no_setuid) < 0))
        return err_set(e, &ERR_UNSUPPORTED, "cannot load the seccomp filter: %m");
    return 0;
}

/* Compiled for each such box, so that the launcher starts no slower for all the others. */
int syscall_filters_load_for_nesting(struct err *e)
{
    AUTO_BUF struct buf list = {0}, refusals = {0}, network = {0};
    int failure = compile(SCMP_ACT_ERRNO(ENOSYS), write_nesting_list, &list);
    if (!failure)
        failure = compile(SCMP_ACT_ALLOW, write_nesting_refusals, &refusals);
    if (!failure)
        failure = compile(SCMP_ACT_ALLOW, filter_out_network_admin, &network);
    errno = -failure;
    if (failure || load(&list) < 0 || load(&refusals) < 0 || load(&network) < 0)
        return err_set(e, &ERR_UNSUPPORTED, "cannot load the seccomp filter: %m");
    return 0;
}

int syscall_filters_load_for_runsc(const struct syscall_filters *filters, bool writes_to_host,
                                   struct err *e)
{
    AUTO_BUF struct buf list = {0}, exception = {0};
    int failure = compile(SCMP_ACT_ERRNO(ENOSYS), write_runsc_list, &list);
    if (!failure)
        failure = compile(SCMP_ACT_ALLOW, write_no_shutdown, &exception);
    errno = -failure;
    if (failure || load(&list) < 0 || load(&exception) < 0 ||
        (writes_to_host && load(&filters->no_setuid) < 0))
        return err_set(e, &ERR_UNSUPPORTED, "cannot load the seccomp filter: %m");
    return 0;
}
