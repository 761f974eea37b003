/* A container's /dev, /proc and /sys. */
#include "launcher/rootfs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "walls/kernel_dirs.h"
#include "walls/machine.h"
#include "walls/mounts.h"

#include <fcntl.h>

/* Runtimes such as Java's and Go's size themselves by their own cgroup's files. */
static int show_cgroups(const struct cgroup *cgroup)
{
    AUTO_FD int top = dir_make_path(AT_FDCWD, KERNEL_DIRS_CGROUPS, 0755);
    if (top < 0)
        return -1;
    if (cgroup->v2)
        return mount_bind(cgroup->path[CGROUP_CPUACCT], KERNEL_DIRS_CGROUPS, MOUNT_READ_ONLY);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        AUTO_FREE char *place = mem_format(KERNEL_DIRS_CGROUPS "/%s", CONTROLLER_NAMES[i]);
        if (cgroup->path[i] &&
            (mkdir(place, 0755) < 0 || mount_bind(cgroup->path[i], place, MOUNT_READ_ONLY) < 0))
            return -1;
    }
    return 0;
}

int kernel_dirs_mount(const struct launch *launch, struct err *e)
{
    const struct launch_limits *limits = &launch->spec.limits;
    uint64_t spare = limits->memory - (limits->disk_in_memory ? limits->disk : 0);
    gid_t tty_gid = launch->ids == IDS_SINGLE ? (gid_t)-1 : launch->first_id + KERNEL_DIRS_TTY_GID;
    AUTO_FD int root_fd = dir_open(AT_FDCWD, STAGE_ROOT);
    if (root_fd < 0 || kernel_dirs_dev(root_fd, spare, tty_gid) < 0)
        return ids_explain_refusal(e, "mount /dev");
    if (show_cgroups(&launch->cgroup) < 0 || kernel_dirs_sys(root_fd, &launch->cpus) < 0)
        return ids_explain_refusal(e, "mount /sys");
    AUTO_BUF struct buf cpuinfo = {.max = MIB(8)};
    machine_put_cpuinfo(&cpuinfo, buf_slice(&launch->host->cpuinfo), &launch->cpus);
    int meminfo_fd = kernel_dirs_proc(root_fd, buf_slice(&cpuinfo), limits->memory);
    return meminfo_fd < 0 ? ids_explain_refusal(e, "mount /proc") : meminfo_fd;
}
