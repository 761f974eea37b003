#include "launcher/cgroup.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUP_NOTE "cgroups"
#define CGROUP_PREFIX "hutch-"

enum { CPU_PERIOD_US = 100000 };

static const int64_t REMOVAL_PATIENCE = SECONDS(30);

static int write_number(int dir_fd, const char *file, uint64_t value)
{
    return file_write(dir_fd, file, "%" PRIu64, value);
}

/* v1 hands this switch down, and with it a box would hang at its limit rather than lose a process.
 * It is written only if need be, since newer kernels log a warning for that. */
static int enable_oom_killer(int fd)
{
    uint64_t disabled = 0;
    usage_read(fd, "memory.oom_control", "oom_kill_disable", &disabled);
    return disabled ? write_number(fd, "memory.oom_control", 0) : 0;
}

static int limit_memory(const struct cgroup *cgroup, uint64_t bytes)
{
    int fd = cgroup->fd[CGROUP_MEMORY];
    if (write_number(fd, cgroup->v2 ? "memory.max" : "memory.limit_in_bytes", bytes) < 0)
        return -1;
    /* Swap would stretch the limit. Its files are missing where the kernel does not count it. */
    if (cgroup->v2)
        return write_number(fd, "memory.swap.max", 0) < 0 && errno != ENOENT ? -1 : 0;
    if (enable_oom_killer(fd) < 0)
        return -1;
    if (write_number(fd, "memory.memsw.limit_in_bytes", bytes) == 0)
        return 0;
    return errno == ENOENT ? write_number(fd, "memory.swappiness", 0) : -1;
}

static int limit_cpu(const struct cgroup *cgroup, uint64_t millicpus)
{
    int fd = cgroup->fd[CGROUP_CPU];
    uint64_t quota = millicpus * CPU_PERIOD_US / 1000;
    if (cgroup->v2)
        return file_write(fd, "cpu.max", "%" PRIu64 " %d", quota, CPU_PERIOD_US);
    /* v1 refuses a quota above an ancestor's, and then that tighter one holds. */
    return write_number(fd, "cpu.cfs_quota_us", quota) < 0 && errno != EINVAL ? -1 : 0;
}

static int set_limits(const struct cgroup *cgroup, const struct launch_limits *limits)
{
    if (cgroup->fd[CGROUP_MEMORY] >= 0 && limit_memory(cgroup, limits->memory) < 0)
        return -1;
    if (cgroup->fd[CGROUP_CPU] >= 0 && limit_cpu(cgroup, limits->millicpus) < 0)
        return -1;
    if (cgroup->fd[CGROUP_PIDS] < 0)
        return 0;
    return write_number(cgroup->fd[CGROUP_PIDS], "pids.max", limits->pids + CGROUP_SPARE_PIDS);
}

static int check_required(const struct cgroup_home *home, const struct launch_limits *limits,
                          struct err *e)
{
    bool lacks_memory = limits->memory_required && !home->path[CGROUP_MEMORY];
    if (!lacks_memory && !(limits->cpus_required && !home->path[CGROUP_CPU]))
        return 0;
    const char *controller = lacks_memory ? "memory" : "cpu";
    err_set(e, &ERR_UNSUPPORTED, "the %s limit cannot be enforced: the daemon has no %s cgroup",
            lacks_memory ? "memory" : "cpus", controller);
    return err_remedy(e,
                      "Leave the limit out, run hutch as root, or start the daemon where the %s "
                      "controller is delegated to you, as in a systemd login on cgroup v2.",
                      controller);
}

int cgroup_create(const struct cgroup_home *home, const struct launch_spec *spec,
                  const struct launch_limits *limits, int box_dir_fd, struct cgroup *out,
                  struct err *e)
{
    if (check_required(home, limits, e) < 0 ||
        (launch_spec_is_again(spec) && cgroup_remove(box_dir_fd, e) < 0))
        return -1;
    *out = (struct cgroup){.v2 = home->v2};
    AUTO_BUF struct buf note = {.max = KIB(32)};
    for (int i = 0; i < CGROUP_KINDS; i++) {
        out->fd[i] = -1;
        out->path[i] =
            home->path[i] ? mem_format("%s/" CGROUP_PREFIX "%s", home->path[i], spec->id) : NULL;
        if (out->path[i])
            buf_printf(&note, "%s\n", out->path[i]);
    }
    if (file_create(box_dir_fd, CGROUP_NOTE, 0600, buf_slice(&note)) < 0)
        return err_sys(e, "note the box's cgroups");
    for (int i = 0; i < CGROUP_KINDS; i++) {
        if (!out->path[i])
            continue;
        /* Controllers may share a hierarchy. */
        if (mkdir(out->path[i], 0755) == 0 || errno == EEXIST)
            out->fd[i] = dir_open(AT_FDCWD, out->path[i]);
        if (out->fd[i] < 0)
            return err_sys(e, "make the cgroup %s", out->path[i]);
    }
    return set_limits(out, limits) < 0 ? err_sys(e, "set the box's limits") : 0;
}

static int inherit(int fd, const char *file)
{
    AUTO_FREE char *parents = mem_format("../%s", file);
    AUTO_BUF struct buf value = {.max = KIB(64)};
    return file_read(fd, parents, &value) < 0 ? -1 : file_write(fd, file, "%s", buf_str(&value));
}

/* Moving oneself as a thread spares v1 a machine-wide lock that takes milliseconds. */
static int enter_v1(int fd)
{
    if (file_write(fd, "tasks", "0") == 0)
        return 0;
    /* Where cpuset shares the hierarchy, a new cgroup has neither processors nor memory. */
    if (errno != ENOSPC || inherit(fd, "cpuset.cpus") < 0 || inherit(fd, "cpuset.mems") < 0)
        return -1;
    return file_write(fd, "tasks", "0");
}

int cgroup_enter(const struct cgroup *cgroup, struct err *e)
{
    for (int i = cgroup->v2 ? CGROUP_CPUACCT : 0; i < CGROUP_KINDS; i++) {
        int fd = cgroup->fd[i];
        if (fd >= 0 && (cgroup->v2 ? file_write(fd, "cgroup.procs", "0") : enter_v1(fd)) < 0)
            return err_sys(e, "enter the cgroup %s", cgroup->path[i]);
    }
    return 0;
}

static void kill_members(const char *path)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, path);
    AUTO_BUF struct buf members = {.max = MIB(16)};
    if (fd < 0 || file_write(fd, "cgroup.kill", "1") == 0 ||
        file_read(fd, "cgroup.procs", &members) < 0)
        return;
    uint64_t pid;
    for (struct slice rest = buf_slice(&members), line; slice_split(&rest, '\n', &line);)
        if (slice_to_u64(line, &pid) && pid > 1)
            kill((pid_t)pid, SIGKILL);
    /* What v1 has frozen cannot die. */
    file_write(fd, CGROUP_V1_STATE, "THAWED");
}

/* A power cut can leave half a line in the note, and that may name a cgroup of the host's. */
static char *path_of_box_cgroup(struct slice line)
{
    char *path = slice_dup(line);
    const char *name = path ? strrchr(path, '/') : NULL;
    if (!name || strncmp(name + 1, CGROUP_PREFIX, strlen(CGROUP_PREFIX)) != 0 ||
        !box_id_is_valid(name + 1 + strlen(CGROUP_PREFIX)))
        mem_drop(&path);
    return path;
}

/* Returns 1 if some are still in use. */
static int remove_noted(struct slice note, bool is_last_try, struct err *e)
{
    int busy = 0;
    for (struct slice line; slice_split(&note, '\n', &line);) {
        AUTO_FREE char *path = path_of_box_cgroup(line);
        if (!path || rmdir(path) == 0 || errno == ENOENT)
            continue;
        if (errno != EBUSY || is_last_try)
            return err_sys(e, "remove the cgroup %s", path);
        kill_members(path);
        busy = 1;
    }
    return busy;
}

int cgroup_remove(int box_dir_fd, struct err *e)
{
    AUTO_BUF struct buf note = {.max = KIB(32)};
    if (file_read(box_dir_fd, CGROUP_NOTE, &note) < 0)
        return errno == ENOENT ? 0 : err_sys(e, "read which cgroups the box has");
    int64_t give_up = clock_steady_ms() + REMOVAL_PATIENCE;
    int status;
    while ((status = remove_noted(buf_slice(&note), clock_steady_ms() > give_up, e)) > 0)
        usleep(1000);
    return status;
}

bool cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *file,
                 const char *key, uint64_t *out)
{
    int fd = cgroup->fd[controller];
    return fd >= 0 && usage_read(fd, file, key, out);
}
