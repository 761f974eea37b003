/* A box's /dev, /proc and /sys. Only /proc is the kernel's own; the others hold what is listed. */
#include "launcher/rootfs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "walls/machine.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { TERMINALS_PER_BOX = 128, TTY_GID = 5 };

/* Read-only, so that a box cannot change the nodes themselves. Reading and writing still work. */
static int add_device(const char *name)
{
    AUTO_FREE char *path = mem_format("/dev/%s", name);
    if (mknod(path + 1, S_IFREG | 0644, 0) < 0)
        return -1;
    return mount_bind(path, path + 1, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

static int mount_dev(const struct launch *launch)
{
    static const char *const devices[] = {"null", "zero", "full", "random", "urandom", "tty"};
    static const char *const links[][2] = {
        {"/proc/self/fd", "dev/fd"},       {"/proc/self/fd/0", "dev/stdin"},
        {"/proc/self/fd/1", "dev/stdout"}, {"/proc/self/fd/2", "dev/stderr"},
        {"pts/ptmx", "dev/ptmx"},
    };
    if (mkdir("dev", 0755) < 0 || mkdir("dev/pts", 0755) < 0 || mkdir("dev/shm", 0755) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(devices); i++)
        if (add_device(devices[i]) < 0)
            return -1;
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            return -1;
    /* Files in memory cannot be killed, so they may never take all of it. */
    const struct launch_limits *limits = &launch->spec.limits;
    uint64_t size = (limits->memory - (limits->disk_in_memory ? limits->disk : 0)) / 2;
    AUTO_FREE char *shm =
        mem_format("mode=1777,size=%" PRIu64 ",nr_inodes=%" PRIu64, size, size / KIB(8));
    AUTO_BUF struct buf pts = {.max = 100};
    buf_printf(&pts, "newinstance,ptmxmode=666,mode=620,max=%d", TERMINALS_PER_BOX);
    if (launch->ids != IDS_SINGLE)
        buf_printf(&pts, ",gid=%u", launch->first_id + TTY_GID);
    if (mount_bind("dev", "dev", MOUNT_ATTR_RDONLY) < 0 ||
        mount_new("devpts", "dev/pts", MS_NOEXEC, buf_str(&pts)) < 0 ||
        mount_new("tmpfs", "dev/shm", MS_NODEV, shm) < 0)
        return -1;
    return rootfs_move_in("dev", "dev");
}

/* Runtimes such as Java's and Go's size themselves by their own cgroup's files. */
static int show_cgroups(const struct cgroup *cgroup)
{
    if (cgroup->v2)
        return mount_bind(cgroup->path[CGROUP_CPUACCT], "sys/fs/cgroup", MOUNT_READ_ONLY);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        AUTO_FREE char *place = mem_format("sys/fs/cgroup/%s", CONTROLLER_NAMES[i]);
        if (cgroup->path[i] &&
            (mkdir(place, 0755) < 0 || mount_bind(cgroup->path[i], place, MOUNT_READ_ONLY) < 0))
            return -1;
    }
    return 0;
}

static int mount_sys(const struct launch *launch)
{
    AUTO_FD int cpu = dir_make_path(AT_FDCWD, "sys/devices/system/cpu", 0755);
    AUTO_FD int cgroups = dir_make_path(AT_FDCWD, "sys/fs/cgroup", 0755);
    if (cpu < 0 || cgroups < 0 || machine_describe_cpus(cpu, &launch->cpus) < 0 ||
        show_cgroups(&launch->cgroup) < 0)
        return -1;
    AUTO_FD int sys = mount_clone(AT_FDCWD, "sys", true);
    return sys < 0 || mount_restrict(sys, MOUNT_READ_ONLY) < 0 ? -1 : rootfs_attach(sys, "sys");
}

static int cover_in_proc(const char *source, const char *name)
{
    AUTO_FREE char *target = mem_format("proc/%s", name);
    if (access(target, F_OK) < 0 && errno == ENOENT)
        return 0;
    return mount_bind(source ? source : target, target, MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC);
}

static int cover_proc(const struct launch *launch)
{
    static const char *const hidden[] = {"kcore",      "keys",        "key-users",    "cmdline",
                                         "timer_list", "sched_debug", "sysrq-trigger"};
    AUTO_BUF struct buf cpuinfo = {.max = MIB(8)};
    machine_put_cpuinfo(&cpuinfo, buf_slice(&launch->host->cpuinfo), &launch->cpus);
    /* This setting belongs to the box's network namespace: its user may listen on any port. */
    if (file_write(AT_FDCWD, "proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0 ||
        file_create(AT_FDCWD, "nothing", 0444, slice_str("")) < 0 ||
        file_create(AT_FDCWD, "cpuinfo", 0444, buf_slice(&cpuinfo)) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(hidden); i++)
        if (cover_in_proc("nothing", hidden[i]) < 0)
            return -1;
    AUTO_FD int meminfo = open("meminfo", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    if (meminfo < 0 || machine_write_meminfo(meminfo, launch->spec.limits.memory, 0, 0) < 0 ||
        cover_in_proc("meminfo", "meminfo") < 0 || cover_in_proc("cpuinfo", "cpuinfo") < 0 ||
        cover_in_proc(NULL, "sys") < 0 || rootfs_move_in("proc", "proc") < 0)
        return -1;
    return fd_take(&meminfo);
}

int kernel_dirs_mount(const struct launch *launch, struct err *e)
{
    if (mount_dev(launch) < 0)
        return ids_explain_refusal(e, "mount /dev");
    if (mount_sys(launch) < 0)
        return ids_explain_refusal(e, "mount /sys");
    bool mounted =
        mkdir("proc", 0755) == 0 && mount_new("proc", "proc", MS_NODEV | MS_NOEXEC, NULL) == 0;
    int meminfo_fd = mounted ? cover_proc(launch) : -1;
    return meminfo_fd < 0 ? ids_explain_refusal(e, "mount /proc") : meminfo_fd;
}
