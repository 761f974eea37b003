#include "walls/kernel_dirs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/machine.h"
#include "walls/mounts.h"
#include "walls/own_places.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TERMINALS_PER_BOX = 128 };

static int move_in(int root_fd, const char *name)
{
    AUTO_FD int mount_fd = open(name, O_PATH | O_CLOEXEC);
    return mount_fd < 0 ? -1 : own_places_attach(root_fd, mount_fd, name);
}

/* Read-only, so that a box cannot change the nodes themselves. Reading and writing still work. */
static int add_device(const char *name)
{
    AUTO_FREE char *path = mem_format("/dev/%s", name);
    if (mknod(path + 1, S_IFREG | 0644, 0) < 0)
        return -1;
    return mount_bind(path, path + 1, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

char *kernel_dirs_shm_options(uint64_t memory)
{
    /* Files in memory cannot be killed, so they may never take all of it. */
    uint64_t size = memory / 2;
    return mem_format("mode=1777,size=%" PRIu64 ",nr_inodes=%" PRIu64, size, size / KIB(8));
}

int kernel_dirs_dev(int root_fd, uint64_t memory, gid_t tty_gid)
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
    AUTO_FREE char *shm = kernel_dirs_shm_options(memory);
    AUTO_BUF struct buf pts = {.max = 100};
    buf_printf(&pts, "newinstance,ptmxmode=666,mode=620,max=%d", TERMINALS_PER_BOX);
    if (tty_gid != (gid_t)-1)
        buf_printf(&pts, ",gid=%u", tty_gid);
    if (mount_bind("dev", "dev", MOUNT_ATTR_RDONLY) < 0 ||
        mount_new("devpts", "dev/pts", MS_NOEXEC, buf_str(&pts)) < 0 ||
        mount_new("tmpfs", "dev/shm", MS_NODEV, shm) < 0)
        return -1;
    return move_in(root_fd, "dev");
}

int kernel_dirs_sys(int root_fd, const cpu_set_t *cpus)
{
    AUTO_FD int cpu = dir_make_path(AT_FDCWD, "sys/devices/system/cpu", 0755);
    if (cpu < 0 || machine_describe_cpus(cpu, cpus) < 0)
        return -1;
    AUTO_FD int sys = mount_clone(AT_FDCWD, "sys", true);
    return sys < 0 || mount_restrict(sys, MOUNT_READ_ONLY) < 0
               ? -1
               : own_places_attach(root_fd, sys, "sys");
}

static int cover_in_proc(const char *source, const char *name)
{
    AUTO_FREE char *target = mem_format("proc/%s", name);
    if (access(target, F_OK) < 0 && errno == ENOENT)
        return 0;
    return mount_bind(source ? source : target, target, MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC);
}

int kernel_dirs_proc(int root_fd, struct slice cpuinfo, uint64_t memory)
{
    static const char *const hidden[] = {"kcore",      "keys",        "key-users",    "cmdline",
                                         "timer_list", "sched_debug", "sysrq-trigger"};
    if (mkdir("proc", 0755) < 0 || mount_new("proc", "proc", MS_NODEV | MS_NOEXEC, NULL) < 0)
        return -1;
    /* These belong to the box's network namespace. It has only loopback, where the pacing of a
     * host's BBR costs much and gains nothing; and its user may listen on any port. */
    file_write(AT_FDCWD, "proc/sys/net/ipv4/tcp_congestion_control", "reno");
    if (file_write(AT_FDCWD, "proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0 ||
        file_create(AT_FDCWD, "nothing", 0444, slice_str("")) < 0 ||
        file_create(AT_FDCWD, "cpuinfo", 0444, cpuinfo) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(hidden); i++)
        if (cover_in_proc("nothing", hidden[i]) < 0)
            return -1;
    AUTO_FD int meminfo = open(KERNEL_DIRS_MEMINFO, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    if (meminfo < 0 || machine_write_meminfo(meminfo, memory, 0, 0) < 0 ||
        cover_in_proc(KERNEL_DIRS_MEMINFO, "meminfo") < 0 ||
        cover_in_proc("cpuinfo", "cpuinfo") < 0 || cover_in_proc(NULL, "sys") < 0 ||
        move_in(root_fd, "proc") < 0)
        return -1;
    return fd_take(&meminfo);
}
