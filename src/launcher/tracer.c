#include "launcher/tracer.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"
#include "launcher/files.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What a traced thread starts is born traced, and stopped. */
enum { OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE };
enum { PAUSE_US = 500 };

struct pass {
    pid_t guest;
    uint64_t sum; /* of the threads' ids */
    bool all_still;
};

static const char *field(struct buf *status, const char *label)
{
    const char *found = strstr(buf_str(status), label);
    return found ? found + strlen(label) : "";
}

static bool shares_memory_with_a_child(int thread_fd, pid_t tid)
{
    AUTO_BUF struct buf children = {.max = MIB(1)};
    file_read(thread_fd, "children", &children);
    uint64_t child;
    for (struct slice rest = buf_slice(&children), word; slice_split(&rest, ' ', &word);)
        if (slice_to_u64(word, &child) &&
            syscall(SYS_kcmp, tid, (pid_t)child, KCMP_VM, 0L, 0L) == 0)
            return true;
    return false;
}

/* After vfork, a parent cannot stop until its child, which has stopped, goes on. */
static bool awaits_its_child(int thread_fd, pid_t tid)
{
    AUTO_BUF struct buf call = {.max = KIB(1)};
    /* The file is root's if the process is not dumpable, and no command's supervisor is. */
    if (file_read(thread_fd, "syscall", &call) < 0)
        return shares_memory_with_a_child(thread_fd, tid);
    long number = strtol(buf_str(&call), NULL, 10);
#ifdef SYS_vfork
    if (number == SYS_vfork)
        return true;
#endif
    return number == SYS_clone || number == SYS_clone3;
}

static bool stop_thread(const struct pass *pass, int thread_fd, pid_t pid, pid_t tid)
{
    AUTO_BUF struct buf status = {.max = MIB(1)};
    if (file_read(thread_fd, "status", &status) < 0)
        return false;
    char state = *field(&status, "\nState:\t");
    pid_t tracer = (pid_t)strtol(field(&status, "\nTracerPid:\t"), NULL, 10);
    if (state == 'Z' || state == 'X' || state == 't')
        return true;
    if (tracer && state == 'D' && awaits_its_child(thread_fd, tid))
        return true;
    if (tracer == getpid())
        return false;
    if (!tracer && ptrace(PTRACE_SEIZE, tid, 0, (long)OPTIONS) == 0)
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    else if (tracer)
        /* A debugger in the box has it. Any signal stops it until that debugger, which we have
         * stopped, looks; and this one is ignored unless asked for, and harmless then. */
        syscall(SYS_tgkill, pid, tid, SIGWINCH);
    else if (pid == pass->guest)
        _exit(1);
    return false;
}

static void stop_process(pid_t pid, void *context)
{
    struct pass *pass = context;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO_DIR DIR *threads = opendir(path);
    pass->all_still = pass->all_still && threads;
    for (const char *name; threads && (name = dir_next(threads));) {
        AUTO_FD int thread_fd = dir_open(dirfd(threads), name);
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        pass->sum += (uint64_t)tid;
        if (thread_fd < 0 || !stop_thread(pass, thread_fd, pid, tid))
            pass->all_still = false;
    }
}

/* One pass can miss a process that changes parent meanwhile, so two must agree. */
static void stop_all(pid_t guest)
{
    for (struct pass last = {0};;) {
        struct pass pass = {.guest = guest, .all_still = true};
        stop_process(guest, &pass);
        proctree_visit(guest, stop_process, &pass);
        if (pass.all_still && last.all_still && pass.sum == last.sum)
            return;
        if (!pass.all_still)
            usleep(PAUSE_US);
        last = pass;
    }
}

int tracer_start(pid_t guest, pid_t *tracer)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int reader = report[0];
    AUTO_FD int writer = report[1];
    pid_t keeper = getpid();
    *tracer = fork();
    if (*tracer != 0)
        return *tracer < 0 ? -1 : fd_take(&reader);
    files_die_with(keeper);
    prctl(PR_SET_NAME, "hutch-tracer", 0, 0, 0);
    fd_close_others(&writer, 1);
    stop_all(guest);
    /* It never waits for them, which would swallow a signal that one was about to get. */
    if (write(writer, ".", 1) == 1)
        for (;;)
            pause();
    _exit(1);
}
