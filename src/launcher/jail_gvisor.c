/* gVisor's jail: the box's tree for the gofer, and the rights with which runsc confines itself.
 * Its kernel then runs as nobody in an empty root, and its gofer in a chroot of JAIL_BOX, each in
 * namespaces and under a seccomp filter of its own. */
#include "launcher/jail.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/enter.h"
#include "walls/caps.h"
#include "walls/machine.h"
#include "walls/mounts.h"
#include "wire/guest.h"
#include "wire/saved.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In the box's user namespace. The gofer keeps the first six; the next four are for runsc's
 * namespaces; and with the last two the warden watches and ends processes that are nobody's. */
static const uint64_t RUNSC_CAPS =
    CAP_BIT(CAP_CHOWN) | CAP_BIT(CAP_DAC_OVERRIDE) | CAP_BIT(CAP_DAC_READ_SEARCH) |
    CAP_BIT(CAP_FOWNER) | CAP_BIT(CAP_FSETID) | CAP_BIT(CAP_SYS_CHROOT) | CAP_BIT(CAP_SYS_ADMIN) |
    CAP_BIT(CAP_SETUID) | CAP_BIT(CAP_SETGID) | CAP_BIT(CAP_SETPCAP) | CAP_BIT(CAP_SYS_PTRACE) |
    CAP_BIT(CAP_KILL);

static struct launch_limits limits(const struct launch *launch)
{
    struct launch_limits outer = launch->spec.limits;
    outer.memory = GVISOR_MOST_MEMORY(outer.memory);
    /* Each of the box's processes is some threads of the host's, and gVisor ends if it lacks one.
     */
    outer.pids = 16 * outer.pids + 1024;
    return outer;
}

/* A restore mounts these again, and by then the box may have put a link on the way to its own. */
static int add_live_mounts(const struct launch_spec *spec, int tree_fd)
{
    if (mkdir(STAGE_JAIL JAIL_LIVE, 0755) < 0)
        return -1;
    for (size_t i = 0, count = 0; i < spec->grant_count; i++) {
        if (!spec->grants[i].live || spec->revive)
            continue;
        struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
        AUTO_FD int fd =
            (int)syscall(SYS_openat2, tree_fd, spec->grants[i].target, &how, sizeof how);
        AUTO_FD int copy = fd < 0 ? -1 : mount_clone(fd, "", true);
        AUTO_FREE char *place = mem_format(JAIL_LIVE "/%zu", count++);
        if (jail_attach(copy, place) < 0)
            return -1;
    }
    return 0;
}

static int add_proc(const char *place, unsigned long flags)
{
    return mkdir(place, 0755) < 0 ? -1
                                  : mount_new("proc", place, flags | MS_NODEV | MS_NOEXEC, NULL);
}

/* gVisor takes the size of its machine from /proc/meminfo. But the kernel lets the gofer mount a
 * /proc only while some other has nothing covered. */
static int add_procs(uint64_t memory)
{
    AUTO_FD int meminfo = open("meminfo", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    if (meminfo < 0 || machine_write_meminfo(meminfo, memory, 0, 0) < 0 ||
        add_proc(STAGE_JAIL "/proc", 0) < 0 || mkdir(STAGE_JAIL "/closed", 0) < 0 ||
        add_proc(STAGE_JAIL "/closed/proc", 0) < 0)
        return -1;
    return mount_bind("meminfo", STAGE_JAIL "/proc/meminfo", MOUNT_READ_ONLY);
}

/* gVisor mounts its own there, whatever the image has by those names. */
static int clear_kernel_dirs(void)
{
    static const char *const names[] = {"dev", "proc", "sys"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FD int empty = mount_clone(AT_FDCWD, STAGE_EMPTY, false);
        if (empty < 0 || mount_restrict(empty, MOUNT_READ_ONLY) < 0 ||
            rootfs_attach(empty, names[i]) < 0)
            return -1;
    }
    return 0;
}

/* The processes that are resumed have that one mapped. */
static int put_back_guest(void)
{
    static const char place[] = STAGE_ROOT GUEST_RUNTIME_DIR "/guest";
    AUTO_BUF struct buf saved = {.max = SAVED_MAX_GUEST}, ours = {.max = SAVED_MAX_GUEST};
    if (file_read(AT_FDCWD, STAGE_JAIL JAIL_ORIGIN "/" SAVED_GUEST, &saved) < 0 ||
        file_read(AT_FDCWD, place, &ours) < 0)
        return -1;
    if (saved.len == ours.len && memcmp(saved.data, ours.data, saved.len) == 0)
        return 0;
    if (file_create(AT_FDCWD, SAVED_GUEST, 0555, buf_slice(&saved)) < 0 ||
        chmod(SAVED_GUEST, 0555) < 0)
        return -1;
    return mount_bind(SAVED_GUEST, place, MOUNT_READ_ONLY);
}

static int furnish(const struct launch *launch)
{
    AUTO_FD int tree = open(STAGE_ROOT, O_PATH | O_CLOEXEC);
    if ((launch->spec.with_memory && put_back_guest() < 0) || clear_kernel_dirs() < 0 ||
        add_live_mounts(&launch->spec, tree) < 0 || jail_attach(tree, JAIL_BOX) < 0)
        return -1;
    return add_procs(launch->spec.limits.memory);
}

static int give_up_rights(const struct launch *launch, struct err *e)
{
    /* All the box's open files are the gofer's. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return err_sys(e, "allow gVisor its descriptors");
    if (enter_as(launch, 0, launch->ids == IDS_SINGLE ? 0 : RUNSC_CAPS, e) < 0)
        return -1;
    return syscall_filters_load_for_runsc(&launch->host->filters,
                                          launch_spec_writes_to_host(&launch->spec), e);
}

const struct jail_kind JAIL_GVISOR = {limits, 0, rootfs_lay_out, furnish, give_up_rights};
