#include "guest/children.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_STOPS = 16, REAPS_PER_TURN = 256 };

static LIST_HEAD(, child) children;
static struct watch signals;
static orphan_handler *on_orphan;

static void forget(struct child *c)
{
    LIST_REMOVE(c, link);
    c->pid = 0;
}

static void take_status(pid_t pid, int status, const struct rusage *usage)
{
    struct child *c = LIST_FIRST(&children);
    while (c && c->pid != pid)
        c = LIST_NEXT(c, link);
    if (c && WIFSTOPPED(status))
        kill(pid, ++c->stops > MAX_STOPS ? SIGKILL : SIGCONT);
    else if (c)
        forget(c);
    else if (!WIFSTOPPED(status))
        on_orphan(pid, status, KIB(usage->ru_maxrss));
}

static void reap(void *unused)
{
    (void)unused;
    struct signalfd_siginfo pending[2];
    if (read(signals.fd, pending, sizeof pending) < 0)
        return;
    for (int i = 0; i < REAPS_PER_TURN; i++) {
        int status;
        struct rusage usage;
        pid_t pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage);
        if (pid <= 0)
            return;
        take_status(pid, status, &usage);
    }
    kill(getpid(), SIGCHLD); /* the rest wait until others have had a turn */
}

int children_init(orphan_handler *orphan_ended)
{
    /* The kernel drops whatever the box sends its PID 1, KILL and STOP too, unless the signal is
     * blocked or handled. So only this one is blocked, and none is handled. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_SETMASK, &set, NULL);
    on_orphan = orphan_ended;
    signals = watch_of(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), reap, NULL);
    watch_want(&signals, EPOLLIN);
    return signals.events ? 0 : -1;
}

bool children_exist(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

pid_t child_fork(struct child *c, int keep_fd, struct err *e)
{
    /* Never vfork: the workload could stop the child, and the guest with it. */
    pid_t pid = fork();
    if (pid < 0)
        return child_explain_failure(errno, e);
    if (pid == 0) {
        sigset_t every;
        sigfillset(&every);
        sigprocmask(SIG_SETMASK, &every, NULL);
        fd_close_others(&keep_fd, 1);
        return 0;
    }
    *c = (struct child){.pid = pid};
    LIST_INSERT_HEAD(&children, c, link);
    return pid;
}

void child_end(struct child *c)
{
    if (!c->pid)
        return;
    kill(c->pid, SIGKILL);
    forget(c);
}

int child_explain_failure(int errnum, struct err *e)
{
    errno = errnum;
    if (errnum == EAGAIN) {
        err_set(e, &ERR_LIMIT, "the box cannot start another process: it is at its limit");
        return err_remedy(e, "End some with `hutch kill`, or make the box with a larger --pids.");
    }
    if (errnum == ENOMEM) {
        err_set(e, &ERR_LIMIT, "the box has no memory left for another process");
        return err_remedy(e, "End some with `hutch kill`, or make the box with a larger --memory.");
    }
    bool is_limit = errnum == EMFILE || errnum == ENFILE || errnum == ENOSPC;
    return err_set(e, is_limit ? &ERR_LIMIT : &ERR_IO, "cannot set up a process in the box: %m");
}
