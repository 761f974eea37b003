/* strike fail|kill alone|family|reads PID N: makes one system call fail, or kills its caller. It is
 * the Nth of that process, of it and its new descendants together, or of its preads. strace counts
 * for each process and each kind of call, so it cannot name a step of a sequence that spans
 * several.
 *
 * It prints a line when it is ready, then "NAME CALL" and leaves. SIGTERM calls it off. */
#include <elf.h>
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

/* These cannot fail, or only wait, or belong to the C library's own start and heap. */
static const long SPARED[] = {
    SYS_brk,
    SYS_close,
    SYS_epoll_ctl,
    SYS_epoll_pwait,
    SYS_exit,
    SYS_exit_group,
    SYS_futex,
    SYS_getegid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getpid,
    SYS_getppid,
    SYS_gettid,
    SYS_getuid,
    SYS_madvise,
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_restart_syscall,
    SYS_rseq,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_set_robust_list,
    SYS_set_tid_address,
    SYS_umask,
    SYS_clock_gettime,
    SYS_ppoll,
    SYS_close_range,
#ifdef __x86_64__
    SYS_arch_prctl,
    SYS_epoll_wait,
    SYS_poll,
#endif
};

static bool is_spared(long call)
{
    for (size_t i = 0; i < sizeof SPARED / sizeof *SPARED; i++)
        if (SPARED[i] == call)
            return true;
    return false;
}

/* The kernel skips call -1, and leaves the register for the result as it is. */
static bool fail_call(pid_t pid)
{
    struct user_regs_struct regs;
    struct iovec all = {&regs, sizeof regs};
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all) < 0)
        return false;
#ifdef __x86_64__
    regs.orig_rax = -1;
    regs.rax = -EIO;
#else
    regs.regs[0] = -EIO;
    if (ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
               &(struct iovec){&(int){-1}, sizeof(int)}) < 0)
        return false;
#endif
    return ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all) == 0;
}

static const char *name_of(pid_t pid)
{
    static char name[32];
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    FILE *file = fopen(path, "r");
    bool is_known = file && fscanf(file, "%31s", name) == 1;
    if (file)
        fclose(file);
    return is_known ? name : "?";
}

/* Neither mkfs's calls nor those of the guest's children are steps of ours. */
static void after_exec(pid_t pid)
{
    if (strncmp(name_of(pid), "mkfs", 4) == 0)
        ptrace(PTRACE_DETACH, pid, 0, 0);
    else
        ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC);
}

/* -1 unless it is about to make one that counts. One capability stands for all 64. */
static long call_of(pid_t pid)
{
    struct __ptrace_syscall_info info;
    bool enters = ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) > 0 &&
                  info.op == PTRACE_SYSCALL_INFO_ENTRY;
    if (!enters || is_spared((long)info.entry.nr) ||
        (info.entry.nr == SYS_prlimit64 && !info.entry.args[2]) || /* getrlimit cannot fail */
        (info.entry.nr == SYS_prctl && info.entry.args[0] == PR_CAPBSET_DROP &&
         info.entry.args[1] != CAP_SYS_ADMIN))
        return -1;
    return (long)info.entry.nr;
}

/* SQLite and the survey of /etc make these in long runs, which would crowd out every other moment.
 */
static bool repeats(long call)
{
    static long last;
    bool is_repeat =
        call == last && (call == SYS_pwrite64 || call == SYS_fcntl || call == SYS_newfstatat);
    last = call;
    return is_repeat;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    bool kills = strcmp(argv[1], "kill") == 0, only_reads = strcmp(argv[2], "reads") == 0;
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC, left = strtol(argv[4], NULL, 10);
    if (strcmp(argv[2], "family") == 0)
        options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    pid_t pid = (pid_t)strtol(argv[3], NULL, 10);
    if (ptrace(PTRACE_SEIZE, pid, 0, options) < 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) < 0) {
        perror("strike: ptrace");
        return 1;
    }
    puts("ready");
    fflush(stdout);
    for (int status; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80), is_event = status >> 16;
        long call = is_call ? call_of(pid) : -1;
        if (call >= 0 && (only_reads ? call == SYS_pread64 : !repeats(call)) && --left == 0) {
            /* Whoever sees the effect may call us off, and must still get the line. */
            signal(SIGTERM, SIG_IGN);
            printf("%s %ld\n", name_of(pid), call);
            /* One that has died meanwhile needs no fault. */
            return (kills ? kill(pid, SIGKILL) < 0 : !fail_call(pid)) && errno != ESRCH;
        }
        if (status >> 16 == PTRACE_EVENT_EXEC)
            after_exec(pid);
        ptrace(PTRACE_SYSCALL, pid, 0, is_call || is_event ? 0 : WSTOPSIG(status));
    }
    return 1;
}
