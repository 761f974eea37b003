#include "launcher/freezer.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/tracer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process stops only once its system call allows, and one may be waiting for the disk. */
static const int64_t PATIENCE = SECONDS(30);
enum { FIRST_WAIT_NS = 100000, LONGEST_WAIT_NS = 10000000 };

void freezer_init(struct freezer *f, const struct cgroup *cgroup, pid_t guest)
{
    *f = (struct freezer){.cgroup = cgroup, .guest = guest, .switch_fd = -1};
    int dir_fd = cgroup->fd[cgroup->v2 ? CGROUP_CPUACCT : CGROUP_FREEZER];
    if (dir_fd >= 0)
        f->switch_fd =
            openat(dir_fd, cgroup->v2 ? "cgroup.freeze" : CGROUP_V1_STATE, O_RDWR | O_CLOEXEC);
}

static int set_switch(const struct freezer *f, bool frozen)
{
    static const char *const words[2][2] = {{"THAWED", "FROZEN"}, {"0", "1"}};
    const char *word = words[f->cgroup->v2][frozen];
    return pwrite(f->switch_fd, word, strlen(word), 0) < 0 ? -1 : 0;
}

static bool cgroup_is_frozen(const struct freezer *f)
{
    uint64_t frozen = 0;
    if (f->cgroup->v2)
        return cgroup_read(f->cgroup, CGROUP_CPUACCT, "cgroup.events", "frozen", &frozen) && frozen;
    char state[16] = "";
    return pread(f->switch_fd, state, sizeof state - 1, 0) > 0 && strcmp(state, "FROZEN\n") == 0;
}

static int too_slow(struct err *e)
{
    err_set(e, &ERR_CONFLICT, "the box's processes did not all stop");
    return err_remedy(e, "One may be waiting for a slow disk or mount: try again.");
}

static int freeze_cgroup(const struct freezer *f, int stop_fd, struct err *e)
{
    int64_t give_up = clock_steady_ms() + PATIENCE;
    for (uint64_t wait = FIRST_WAIT_NS;; wait = min_u64(wait + wait / 2, LONGEST_WAIT_NS)) {
        /* Each time, because v1 passes over a process that it cannot stop at once. */
        if (set_switch(f, true) < 0)
            return err_sys(e, "freeze the box");
        if (cgroup_is_frozen(f))
            return 0;
        if (clock_steady_ms() > give_up || ppoll(&(struct pollfd){stop_fd, POLLIN, 0}, 1,
                                                 &(struct timespec){0, (long)wait}, NULL) > 0)
            return too_slow(e);
    }
}

static int freeze_by_tracing(struct freezer *f, int stop_fd, struct err *e)
{
    AUTO_FD int report_fd = tracer_start(f->guest, &f->tracer);
    if (report_fd < 0)
        return err_sys(e, "freeze the box");
    struct pollfd watched[] = {{report_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}};
    if (poll(watched, ARRAY_LEN(watched), (int)PATIENCE) <= 0 || !watched[0].revents)
        return too_slow(e);
    char stopped;
    if (read(report_fd, &stopped, 1) == 1)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "the box has no cgroup to freeze, and this host forbids ptrace");
    return err_remedy(e, "Run hutch as root, or where cgroups are delegated to you, as in a "
                         "systemd login on cgroup v2.");
}

int freezer_freeze(struct freezer *f, int stop_fd, struct err *e)
{
    if (f->frozen)
        return 0;
    f->frozen = true;
    if ((f->switch_fd >= 0 ? freeze_cgroup(f, stop_fd, e) : freeze_by_tracing(f, stop_fd, e)) == 0)
        return 0;
    freezer_thaw(f);
    return -1;
}

void freezer_thaw(struct freezer *f)
{
    if (f->frozen && f->switch_fd >= 0)
        set_switch(f, false);
    if (f->tracer > 0 && kill(f->tracer, SIGKILL) == 0)
        waitpid(f->tracer, NULL, 0);
    f->tracer = 0;
    f->frozen = false;
}
