/* A microVM's jail: QEMU gets its disks and nothing else, and no more rights than a command. */
#include "launcher/jail.h"

#include "base/fd.h"
#include "base/mem.h"
#include "launcher/enter.h"
#include "launcher/kvm.h"
#include "walls/mounts.h"
#include "wire/guest.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { QEMU_THREADS = 128 };

uint64_t jail_vm_ram(const struct launch_limits *limits)
{
    /* The kernel, its table of pages, and the steward. */
    uint64_t ram = limits->memory + limits->memory / 32 + MIB(128);
    return (ram + MIB(2) - 1) / MIB(2) * MIB(2);
}

static struct launch_limits limits(const struct launch *launch)
{
    struct launch_limits outer = launch->spec.limits;
    uint64_t ram = jail_vm_ram(&outer);
    outer.memory = ram + ram / 64 + MIB(256);
    outer.memory_required = false; /* the machine has no more */
    outer.pids = QEMU_THREADS + (uint64_t)CPU_COUNT(&launch->cpus);
    return outer;
}

static int lay_out(const struct launch *launch, struct rootfs *out, struct err *e)
{
    *out = (struct rootfs){.writable_usr = true, .meminfo_fd = -1};
    return rootfs_enter_stage(launch, e);
}

/* Under root, the jail's user is in no group of the host's, so it gets a node of its own. */
static int add_kvm(const struct launch *launch)
{
    if (launch->ids != IDS_RANGE)
        return jail_add_device("kvm");
    struct stat st;
    if (stat(KVM_DEVICE, &st) < 0 || mkdir("devices", 0755) < 0 ||
        mount_new("tmpfs", "devices", MS_NOEXEC, "size=4k") < 0 ||
        mknod("devices/kvm", S_IFCHR, st.st_rdev) < 0 || chmod("devices/kvm", 0666) < 0)
        return -1;
    AUTO_FD int node = mount_clone(AT_FDCWD, "devices/kvm", false);
    return node < 0 || mount_restrict(node, MOUNT_ATTR_RDONLY) < 0 ? -1
                                                                   : jail_attach(node, KVM_DEVICE);
}

static int furnish(const struct launch *launch)
{
    const char *file = launch->without_disk ? "blank" : STAGE_LAYER "/" VM_DISK;
    if (launch->without_disk && (mknod(file, S_IFREG, 0) < 0 || chmod(file, 0666) < 0))
        return -1;
    AUTO_FD int disk = mount_clone(AT_FDCWD, file, false);
    if (disk < 0 || mount_restrict(disk, MOUNT_SAFE | MOUNT_ATTR_NOEXEC) < 0 ||
        jail_attach(disk, JAIL_DISK) < 0)
        return -1;
    return launch->spec.emulated ? 0 : add_kvm(launch);
}

static int give_up_rights(const struct launch *launch, struct err *e)
{
    const struct launch_limits *box = &launch->spec.limits;
    rlim_t largest = max_u64(box->disk, jail_vm_ram(box));
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){largest, largest}) < 0)
        return err_sys(e, "allow the box a disk of its size");
    if (enter_as(launch, GUEST_UID, 0, e) < 0)
        return -1;
    return syscall_filters_load(&launch->host->filters, true, e);
}

const struct jail_kind JAIL_MICROVM = {limits, GUEST_UID, lay_out, furnish, give_up_rights};
