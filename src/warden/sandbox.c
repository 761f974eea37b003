#include "warden/sandbox.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "warden/driver.h"
#include "warden/line.h"
#include "warden/tail.h"
#include "wire/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUOTED = 320, OUTPUT_REST_MS = 20, END_MS = 30000 };

static int children_fd = -1, printed_fd = -1;
static int64_t read_again_at; /* so that a sandbox that prints for ever keeps only itself busy */
static int main_status, helper_status;
static pid_t helper;

int sandbox_init(struct sandbox *s, struct err *e)
{
    /* sandbox_end() kills every process that it can see. */
    if (getpid() != 1)
        return err_set(e, &ERR_USAGE, "the warden runs only as the first process of a jail");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    children_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (children_fd < 0 || pipe2(ends, O_CLOEXEC) < 0 || fd_set_nonblocking(ends[0]) < 0)
        return err_sys(e, "set up the warden");
    printed_fd = ends[0];
    *s = (struct sandbox){.steward_fd = -1, .output_fd = ends[1]};
    return 0;
}

static int arrange(const int *fds, size_t count)
{
    int empty[2], copies[SANDBOX_MAX_FDS];
    if (pipe2(empty, O_CLOEXEC) < 0)
        return -1;
    /* By way of copies, since one of fds may lie where another is going. */
    for (size_t i = 0; i < count; i++)
        copies[i] = fcntl(fds[i] < 0 ? empty[0] : fds[i], F_DUPFD_CLOEXEC, SANDBOX_MAX_FDS);
    for (size_t i = 0; i < count; i++)
        if (dup2(copies[i], (int)i) < 0)
            return -1;
    return close_range((unsigned)count, ~0U, CLOSE_RANGE_CLOEXEC);
}

static pid_t spawn(const struct sandbox *s, const char *const argv[], const int *fds, size_t count,
                   int (*prepare)(struct err *e), struct err *e)
{
    static const char *const environment[] = {
        "PATH=" JAIL_SCRATCH, "TMPDIR=" JAIL_SCRATCH,
        /* QEMU's threads would each keep a megabyte of their own. */
        "MALLOC_ARENA_MAX=1", "G_SLICE=always-malloc", NULL};
    if (count > SANDBOX_MAX_FDS)
        return err_set(e, &ERR_INTERNAL, "too many descriptors for %s", argv[0]);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? err_sys(e, "start %s", argv[0]) : pid;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    int report_fd = fcntl(s->output_fd, F_DUPFD_CLOEXEC, SANDBOX_MAX_FDS);
    if (!prepare || prepare(e) == 0) {
        if (arrange(fds, count) == 0)
            execve(argv[0], (char *const *)argv, (char *const *)environment);
        err_sys(e, "run %s", argv[0]);
    }
    dprintf(report_fd, "%s\n", e->cause);
    _exit(127);
}

int sandbox_spawn(struct sandbox *s, const char *const argv[], const int *fds, size_t count,
                  int (*prepare)(struct err *e), struct err *e)
{
    tail_read(printed_fd);
    tail_clear();
    pid_t pid = spawn(s, argv, fds, count, prepare, e);
    if (pid < 0)
        return -1;
    s->pid = pid;
    return 0;
}

/* Returns whether any child is left. */
static bool reap(struct sandbox *s)
{
    struct signalfd_siginfo info;
    while (read(children_fd, &info, sizeof info) > 0)
        continue;
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0)
            return pid == 0;
        if (pid == s->pid) {
            s->pid = 0;
            main_status = status;
        } else if (pid == helper) {
            helper = 0;
            helper_status = status;
        }
    }
}

/* One round of waiting, which anything may cut short. Returns whether fd is ready. */
static bool attend(struct sandbox *s, int fd, short events, int64_t deadline)
{
    int64_t now = clock_steady_ms();
    bool resting = now < read_again_at;
    int64_t left = (resting && read_again_at < deadline ? read_again_at : deadline) - now;
    struct pollfd fds[] = {
        {.fd = fd, .events = events},
        {.fd = WARDEN_LINK_FD},
        {.fd = resting ? -1 : printed_fd, .events = POLLIN},
        {.fd = children_fd, .events = POLLIN},
    };
    poll(fds, ARRAY_LEN(fds), left < 0 ? 0 : (int)min_u64((uint64_t)left, INT_MAX));
    if (fds[1].revents)
        exit(EXIT_SUCCESS);
    if (fds[2].revents && tail_read(printed_fd))
        read_again_at = clock_steady_ms() + OUTPUT_REST_MS;
    if (fds[3].revents)
        reap(s);
    return fds[0].revents != 0;
}

static int fail_by_status(struct sandbox *s, const char *what, int status, struct err *e)
{
    if (WIFSIGNALED(status))
        return sandbox_fail(s, e, "%s was killed by signal %d", what, WTERMSIG(status));
    return sandbox_fail(s, e, "%s ended with status %d", what, WEXITSTATUS(status));
}

int sandbox_wait(struct sandbox *s, int fd, short events, int64_t deadline, struct err *e)
{
    bool running = s->pid;
    do {
        bool ready = attend(s, fd, events, deadline);
        if (running && !s->pid)
            return fail_by_status(s, s->driver->name, main_status, e);
        if (ready)
            return 1;
    } while (clock_steady_ms() < deadline);
    return 0;
}

int sandbox_run(struct sandbox *s, const char *const argv[], const char *doing, int64_t deadline,
                struct err *e)
{
    const int fds[] = {-1, s->output_fd, s->output_fd};
    pid_t pid = spawn(s, argv, fds, ARRAY_LEN(fds), NULL, e);
    if (pid < 0)
        return -1;
    for (helper = pid; helper && clock_steady_ms() < deadline;)
        attend(s, -1, 0, deadline);
    if (helper) {
        kill(helper, SIGKILL);
        helper = 0;
        return sandbox_fail(s, e, "%s could not %s in time", s->driver->name, doing);
    }
    return helper_status ? sandbox_fail(s, e, "%s could not %s", s->driver->name, doing) : 0;
}

void sandbox_end(struct sandbox *s)
{
    kill(-1, SIGKILL);
    for (int64_t deadline = clock_steady_ms() + END_MS; reap(s);) {
        if (clock_steady_ms() >= deadline)
            exit(EXIT_FAILURE); /* another could not safely be started beside it */
        attend(s, -1, 0, clock_steady_ms() + OUTPUT_REST_MS);
    }
    s->pid = 0;
    fd_drop(&s->steward_fd);
    if (s->driver && s->driver->end)
        s->driver->end(s);
}

int sandbox_fail(struct sandbox *s, struct err *e, const char *fmt, ...)
{
    char cause[sizeof e->cause];
    va_list args;
    va_start(args, fmt);
    vsnprintf(cause, sizeof cause, fmt, args);
    va_end(args);
    AUTO_BUF struct buf said = {.max = QUOTED + 1};
    tail_read(printed_fd);
    line_drain();
    tail_quote(&said, QUOTED);
    err_set(e, &ERR_GUEST, "%s%s%s", cause, said.len ? "; it said: " : "", buf_str(&said));
    return err_remedy(e, "Try again; `hutch doctor` checks whether %s works on this host.",
                      s->driver->name);
}
