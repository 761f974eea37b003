/* What an init does first: the kernel's file systems, its modules, and the ports to the host. */
#include "guest/steward/microvm.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "walls/mounts.h"
#include "wire/steward.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PORTS "/sys/class/virtio-ports"

static const int64_t PORT_PATIENCE = SECONDS(30);

static int mount_kernel_file_systems(struct err *e)
{
    static const char *const mounts[][3] = {
        {"devtmpfs", "/dev", NULL},      {"proc", "/proc", NULL},
        {"sysfs", "/sys", NULL},         {"cgroup2", "/sys/fs/cgroup", NULL},
        {"tmpfs", VM_STAGE, "mode=755"},
    };
    for (size_t i = 0; i < ARRAY_LEN(mounts); i++)
        if ((mkdir(mounts[i][1], 0755) < 0 && errno != EEXIST) ||
            mount_new(mounts[i][0], mounts[i][1], 0, mounts[i][2]) < 0)
            return err_sys(e, "mount %s, which a microVM's kernel must have", mounts[i][0]);
    /* If the initramfs has no console, nothing is open yet. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/console", O_RDWR | O_NOCTTY) < 0 &&
            open("/dev/null", O_RDWR) < 0)
            return err_sys(e, "open the console");
    return chdir(VM_STAGE) < 0 ? err_sys(e, "enter " VM_STAGE) : 0;
}

/* One that fails may not be needed; if it is, what needs it says so. */
static void load_modules(void)
{
    AUTO_FD int dir_fd = dir_open(AT_FDCWD, "/" INITRAMFS_MODULES);
    struct dirent **names = NULL;
    int count = scandir("/" INITRAMFS_MODULES, &names, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = names[i];
        if (entry->d_name[0] == '.')
            continue;
        AUTO_FD int fd = openat(dir_fd, entry->d_name, O_RDONLY | O_CLOEXEC);
        if (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != EEXIST && errno != ENODEV)
            log_line("cannot load the module %s: %m", entry->d_name);
        unlinkat(dir_fd, entry->d_name, 0);
    }
    free(names);
}

/* A kernel may lack any of these. */
static void tune_kernel(void)
{
    static const char *const settings[][2] = {
        {"/proc/sys/kernel/modules_disabled", "1"},
        {"/proc/sys/kernel/modprobe", "\n"},
        {"/proc/sys/kernel/domainname", "\n"},
        {"/proc/sys/kernel/pid_max", "4194304"},
        /* The limit is met as in a container, and not by a refusal of what exceeds the RAM. */
        {"/proc/sys/vm/overcommit_memory", "1"},
        /* It would wake an idle machine twice a second, and move pages that forks share. */
        {"/proc/sys/vm/compaction_proactiveness", "0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        file_write(AT_FDCWD, settings[i][0], "%s", settings[i][1]);
}

static int open_port(const char *wanted)
{
    AUTO_DIR DIR *ports = opendir(PORTS);
    for (const char *port; ports && (port = dir_next(ports));) {
        AUTO_FREE char *path = mem_format(PORTS "/%s/name", port);
        AUTO_FREE char *device = mem_format("/dev/%s", port);
        AUTO_FREE char *line = mem_format("%s\n", wanted);
        AUTO_BUF struct buf name = {.max = KIB(8)};
        if (file_read(AT_FDCWD, path, &name) == 0 && slice_equals(buf_slice(&name), line))
            return open(device, O_RDWR | O_CLOEXEC);
    }
    return -1;
}

/* A port appears, gets its name and is connected in three steps, each some time after the last. */
static int await_port(const char *name, struct err *e)
{
    AUTO_FD int fd = -1;
    for (int64_t give_up = clock_steady_ms() + PORT_PATIENCE; clock_steady_ms() < give_up;
         usleep(2000)) {
        if (fd < 0)
            fd = open_port(name);
        if (fd >= 0 && poll(&(struct pollfd){fd, 0, 0}, 1, 0) == 0)
            return fd_take(&fd);
    }
    return err_set(e, &ERR_UNSUPPORTED,
                   "no port '%s': the kernel needs ACPI, virtio_mmio and virtio_console", name);
}

static int make_runtime(struct err *e)
{
    if (mkdir(VM_RUNTIME, 0755) < 0 || mkdir(VM_RUNTIME "/bin", 0755) < 0 ||
        link("/init", VM_RUNTIME "/guest") < 0 || chmod(VM_RUNTIME "/guest", 0555) < 0 ||
        symlink("../guest", VM_RUNTIME "/bin/sudo") < 0)
        return err_sys(e, "lay out the guest's files");
    return 0;
}

int vm_boot(int channels[CHANNEL_COUNT], struct err *e)
{
    static const char *const ports[] = {
        [CHANNEL_CONTROL] = PORT_CONTROL,
        [CHANNEL_DOOR] = PORT_DOOR,
        [CHANNEL_STEWARD] = PORT_STEWARD,
    };
    if (mount_kernel_file_systems(e) < 0)
        return -1;
    load_modules();
    tune_kernel();
    if (make_runtime(e) < 0 || vm_cgroup_make(e) < 0 || vm_disks_survey(e) < 0)
        return -1;
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        if ((channels[i] = await_port(ports[i], e)) < 0)
            return -1;
    return 0;
}
