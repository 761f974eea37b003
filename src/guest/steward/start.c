/* Starting the guest, with no more rights than it has in a container. */
#include "guest/steward/sandbox.h"

#include "base/fd.h"
#include "base/mem.h"
#include "walls/rights.h"
#include "wire/msg.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OPEN_FILES = 512 * 1024 };

static int give_up_rights(const struct sandbox *sandbox, const struct box *box,
                          struct slice request, struct err *e)
{
    /* A kernel's first process starts with less than a host's programs have. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_OPEN_FILES, MOST_OPEN_FILES});
    setrlimit(RLIMIT_NPROC, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    if (rights_limit_resources(box->pids) < 0)
        return err_sys(e, "set the box's resource limits");
    uint64_t caps = sandbox->without_caps ? 0 : BOX_ROOT_CAPS | sandbox->more_caps;
    if (setsid() < 0 || setgroups(0, NULL) < 0 || caps_keep_only(caps) < 0)
        return err_sys(e, "drop capabilities");
    for (struct slice filter; msg_next(&request, STF_FILTER, &filter);)
        if (rights_load_filter(filter) < 0)
            return err_set(e, &ERR_UNSUPPORTED, "cannot load the seccomp filter: %m");
    return 0;
}

__attribute__((noreturn)) static void become_guest(const struct sandbox *sandbox,
                                                   const struct box *box, const int *channels,
                                                   struct slice request, int report_fd)
{
    struct err e;
    if (sandbox->furnish(box, &e) == 0 && give_up_rights(sandbox, box, request, &e) == 0) {
        rights_exec_guest(channels, &report_fd);
        err_sys(&e, "start the guest");
    }
    AUTO_BUF struct buf m = {.max = KIB(2)};
    msg_put_err(&m, &e);
    fd_write_all(report_fd, m.data, m.len);
    _exit(125);
}

int start_guest(const struct sandbox *sandbox, struct box *box, const int channels[CHANNEL_COUNT],
                struct slice request, struct err *e)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "make a pipe");
    AUTO_FD int from_child = ends[0];
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWPID | sandbox->namespaces | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        become_guest(sandbox, box, channels, request, ends[1]);
    fd_drop(&ends[1]);
    if (pid < 0)
        return err_sys(e, "make the box's namespaces");
    /* The pipe closes with nothing in it when the exec succeeds. */
    AUTO_BUF struct buf report = {.max = KIB(4)};
    fd_read_into(from_child, &report, report.max);
    if (msg_get_err(buf_slice(&report), e) < 0) {
        waitpid(pid, NULL, 0);
        return -1;
    }
    box->guest = pid;
    return 0;
}
