#include "guest/supervisor.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "guest/in_pod.h"
#include "guest/launch.h"
#include "guest/numb_terminal.h"
#include "guest/program.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct oom_score {
    int fd;
    char own[16];
};

void supervisor_report(struct report report)
{
    if (fd_write_all(SUPERVISOR_FD, &report, sizeof report) < 0)
        _exit(EXIT_FAILURE);
}

static bool set_oom_score(const struct oom_score *score, const char *value)
{
    return write(score->fd, value, strlen(value)) > 0;
}

/* The command inherits the highest score, so that the kernel picks it before the guest. */
static pid_t start(const struct parcel *launch, const struct oom_score *score)
{
    set_oom_score(score, "1000");
    bool numb =
        msg_get_u64(buf_slice(&launch->message), LAUNCH_TERMINAL, 0) && terminals_are_numb();
    pid_t pid = numb && numb_terminal_take(launch->fds[0]) < 0 ? -1 : program_start(launch);
    if (pid < 0)
        supervisor_report((struct report){.kind = REPORT_NO_FORK, .value = errno});
    else if (numb)
        numb_terminal_serve(pid);
    set_oom_score(score, score->own);
    return pid;
}

static void reap_until_empty(pid_t main_pid)
{
    for (;;) {
        /* Looks before it reaps: if we are killed in between, the guest inherits the status. */
        siginfo_t info = {0};
        struct rusage usage = {0};
        if (TEMP_FAILURE_RETRY(syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOWAIT, &usage)) < 0)
            return;
        if (info.si_pid == main_pid) {
            int status =
                info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
            supervisor_report(
                (struct report){REPORT_EXITED, main_pid, status, KIB(usage.ru_maxrss)});
            main_pid = -1;
            numb_terminal_hang_up();
        }
        waitpid(info.si_pid, NULL, 0);
    }
}

int supervisor_main(void)
{
    /* A rootless process can open this only while it is dumpable. */
    struct oom_score score = {.fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC)};
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 && !brands_are_used()) ||
        fcntl(SUPERVISOR_FD, F_SETFD, FD_CLOEXEC) < 0 || setsid() < 0)
        return EXIT_FAILURE;
    if (getppid() != 1 && in_pod_spare(getppid()) < 0)
        return EXIT_FAILURE;
    if (read(score.fd, score.own, sizeof score.own - 1) <= 0)
        score.own[0] = '0';
    prctl(PR_SET_NAME, SUPERVISOR_NAME, 0, 0, 0);
    /* Every signal is blocked here; commands must not inherit these as ignored. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);

    struct parcel launch = PARCEL_INIT;
    while (parcel_receive(SUPERVISOR_FD, &launch) > 0) {
        pid_t pid = start(&launch, &score);
        parcel_free(&launch);
        reap_until_empty(pid);
        numb_terminal_hang_up();
        supervisor_report((struct report){.kind = REPORT_EMPTY});
    }
    parcel_free(&launch);
    return EXIT_SUCCESS;
}
