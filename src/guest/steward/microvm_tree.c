/* A microVM's box has one overlay as its root: the read-only disks beneath its own. */
#include "guest/steward/microvm.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "walls/grant_place.h"
#include "walls/kernel_dirs.h"
#include "walls/mounts.h"
#include "walls/own_places.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/saved.h"
#include "wire/steward.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define UPPER VM_DISK "/" VM_UPPER
#define WORK VM_DISK "/work"
#define PACKAGE_DATABASE "/var/lib/dpkg"
#define COVER "cover"
#define BOOT_ID "boot_id"

/* The last WAKE that had inputs. */
static struct buf shown_inputs = {.max = MIB(1)};
/* What /dev/shm was sized for. */
static uint64_t shown_memory;

static int put_lower_layers(const struct box *box, struct buf *layers, struct err *e)
{
    if (box->has_tree) {
        if (vm_disks_mount(SAVED_TREE, e) < 0)
            return -1;
        buf_printf(layers, SAVED_TREE "%s", box->on_host ? ":" : "");
    }
    if (box->has_tree && !box->on_host)
        return 0;
    if (vm_disks_mount(SAVED_SKELETON, e) < 0 || vm_disks_mount(SAVED_HOST, e) < 0)
        return -1;
    buf_printf(layers, SAVED_SKELETON ":");
    /* Changes to the package database are of no use without the rest of it. */
    bool wanted = box->packages || access(UPPER PACKAGE_DATABASE, F_OK) == 0 ||
                  access(SAVED_TREE PACKAGE_DATABASE, F_OK) == 0;
    if (wanted && access(SAVED_HOST "/packages" PACKAGE_DATABASE, F_OK) == 0) {
        /* It names the host's accounts, and dpkg stops at one that the box lacks. */
        AUTO_FD int cover = dir_make_path(AT_FDCWD, COVER PACKAGE_DATABASE, 0755);
        if (cover < 0 || file_create(cover, "statoverride", 0644, slice_str("")) < 0)
            return err_sys(e, "show the host's packages");
        buf_printf(layers, COVER ":" SAVED_HOST "/packages:");
    }
    buf_printf(layers, SAVED_HOST "/programs");
    return 0;
}

static int mount_root(const struct box *box, const char *lowers, struct err *e)
{
    AUTO_FREE char *options =
        box->revive
            ? mem_format("lowerdir=" UPPER ":%s," VM_OVERLAY_OPTIONS, lowers)
            : mem_format("lowerdir=%s,upperdir=" UPPER ",workdir=" WORK "," VM_OVERLAY_OPTIONS,
                         lowers);
    if (!box->revive &&
        ((mkdir(UPPER, 0755) < 0 && errno != EEXIST) || (mkdir(WORK, 0700) < 0 && errno != EEXIST)))
        return err_file(e, "prepare the box's disk");
    /* This is how the guest knows an image that was unpacked with one owner. */
    struct stat tree;
    if (!box->revive && !box->on_host && stat(SAVED_TREE, &tree) == 0 && tree.st_uid == GUEST_UID &&
        chown(UPPER, GUEST_UID, GUEST_UID) < 0)
        return err_file(e, "prepare the box's disk");
    struct statvfs mounted;
    if (mkdir(VM_ROOT, 0755) < 0 || mount_new("overlay", VM_ROOT, MS_NODEV, options) < 0 ||
        statvfs(VM_ROOT, &mounted) < 0)
        return err_sys(e, "mount an overlay as the box's root");
    /* This is how the kernel says that it found no room in the work directory. */
    errno = ENOSPC;
    return !box->revive && mounted.f_flag & ST_RDONLY ? err_file(e, "mount the box's files") : 0;
}

static struct own_places own_places_of(const struct box *box)
{
    return (struct own_places){box->name, !box->has_tree || box->on_host, GUEST_UID, false};
}

static int write_boot_id(void)
{
    char digits[33];
    random_hex(digits, sizeof digits);
    AUTO_FREE char *id = mem_format("%.8s-%.4s-4%.3s-8%.3s-%.12s\n", digits, digits + 8,
                                    digits + 12, digits + 15, digits + 18);
    AUTO_FD int fd = open(BOOT_ID, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    return fd < 0 ? -1 : fd_write_all(fd, id, strlen(id));
}

static int furnish_root(const struct box *box, struct err *e)
{
    AUTO_FD int root_fd = dir_open(AT_FDCWD, VM_ROOT);
    AUTO_FD int runtime = mount_clone(AT_FDCWD, VM_RUNTIME, false);
    if (root_fd < 0 || runtime < 0 || mount_restrict(runtime, MOUNT_READ_ONLY) < 0 ||
        own_places_attach(root_fd, runtime, &GUEST_RUNTIME_DIR[1]) < 0)
        return err_sys(e, "mount the guest");
    if (kernel_dirs_dev(root_fd, box->memory, KERNEL_DIRS_TTY_GID) < 0)
        return err_sys(e, "mount /dev");
    shown_memory = box->memory;
    cpu_set_t cpus;
    AUTO_FD int cgroups = dir_make_path(AT_FDCWD, KERNEL_DIRS_CGROUPS, 0755);
    if (cgroups < 0 || mount_bind(VM_CGROUP, KERNEL_DIRS_CGROUPS, MOUNT_READ_ONLY) < 0 ||
        sched_getaffinity(0, sizeof cpus, &cpus) < 0 || kernel_dirs_sys(root_fd, &cpus) < 0)
        return err_sys(e, "mount /sys");
    const struct own_places own = own_places_of(box);
    return box->revive ? 0 : own_places_write(root_fd, &own, e);
}

int vm_tree_build(const struct box *box, struct err *e)
{
    AUTO_BUF struct buf lowers = {.max = KIB(1)};
    if (vm_disks_mount_own(box, e) < 0 || put_lower_layers(box, &lowers, e) < 0)
        return -1;
    vm_disks_lend_room(true);
    bool built = mount_root(box, buf_str(&lowers), e) == 0 && furnish_root(box, e) == 0;
    vm_disks_lend_room(false);
    return built ? 0 : -1;
}

int vm_tree_enter(const struct box *box, struct err *e)
{
    AUTO_FD int root_fd = dir_open(AT_FDCWD, VM_ROOT);
    AUTO_BUF struct buf cpuinfo = {.max = MIB(8)};
    file_read(AT_FDCWD, "/proc/cpuinfo", &cpuinfo);
    AUTO_FD int meminfo = kernel_dirs_proc(root_fd, buf_slice(&cpuinfo), box->memory);
    /* The kernel's own is the same in every box that comes from one saved machine. */
    if (meminfo < 0 || write_boot_id() < 0 ||
        mount_bind(BOOT_ID, VM_ROOT "/proc/sys/kernel/random/boot_id", MOUNT_READ_ONLY) < 0)
        return err_sys(e, "mount /proc");
    /* An initramfs cannot be pivoted away. The box has neither the right nor the call to undo it.
     */
    if (fchdir(root_fd) < 0 || chroot(".") < 0)
        return err_sys(e, "enter the box's root");
    return 0;
}

static int rename_box(const struct box *box, struct err *e)
{
    const struct own_places own = own_places_of(box);
    AUTO_FD int root_fd = dir_open(AT_FDCWD, VM_ROOT);
    if (own_places_rename(root_fd, &own, e) == 0)
        return 0;
    vm_disks_lend_room(true);
    int status = own_places_rename(root_fd, &own, e);
    vm_disks_lend_room(false);
    return status;
}

int vm_tree_renew(const struct box *box, bool is_new, struct err *e)
{
    if (is_new && write_boot_id() < 0)
        return err_sys(e, "give the box a boot id");
    if (is_new && !box->revive && rename_box(box, e) < 0)
        return -1;
    if (box->memory == shown_memory)
        return 0;
    /* It fails if the files there need more, and then the memory limit bounds them. */
    AUTO_FREE char *shm = kernel_dirs_shm_options(box->memory);
    mount_new("tmpfs", VM_ROOT "/dev/shm", MS_REMOUNT | MS_NODEV, shm);
    shown_memory = box->memory;
    return 0;
}

static int mount_input(const char *target, bool scratch)
{
    AUTO_FREE char *path = mem_format(SAVED_INPUTS "%s", target);
    struct stat st;
    if (lstat(path, &st) < 0)
        return -1;
    /* By descriptor, since a name may hold what separates an overlay's options. */
    AUTO_FD int source = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *lower = mem_format("lowerdir=/proc/self/fd/%d," VM_OVERLAY_OPTIONS, source);
    AUTO_FD int view = scratch
                           ? grant_place_overlay(VM_DISK "/" VM_SCRATCH, target, lower, GUEST_UID)
                           : mount_clone(source, "", false);
    if (view < 0)
        return -1;
    enum grant_shape shape = S_ISDIR(st.st_mode) ? GRANT_DIRECTORY : GRANT_FILE;
    AUTO_FD int root_fd = dir_open(AT_FDCWD, VM_ROOT);
    AUTO_FD int place =
        grant_place_make(root_fd, target, scratch ? GRANT_SCRATCH : shape, GUEST_UID);
    if (place < 0 || mount_restrict(view, scratch ? MOUNT_SAFE : MOUNT_READ_ONLY) < 0)
        return -1;
    return mount_attach(view, place, "");
}

static void detach_inputs(struct slice request)
{
    char target[GRANT_TARGET_SIZE];
    for (struct slice input; msg_next(&request, STF_INPUT, &input);) {
        if (!msg_get_str(input, STF_TARGET, target, sizeof target))
            continue;
        AUTO_FREE char *path = mem_format(VM_ROOT "%s", target);
        mount_detach(path);
    }
}

int vm_inputs_mount(struct slice request, struct err *e)
{
    detach_inputs(buf_slice(&shown_inputs));
    buf_free(&shown_inputs);
    buf_append(&shown_inputs, request.ptr, request.len);
    if (vm_disks_mount(SAVED_INPUTS, e) < 0)
        return -1;
    char target[GRANT_TARGET_SIZE];
    for (struct slice input; msg_next(&request, STF_INPUT, &input);) {
        if (!msg_get_str(input, STF_TARGET, target, sizeof target) || target[0] != '/')
            return err_set(e, &ERR_INTERNAL, "an input has no place in the box");
        if (mount_input(target, msg_get_u64(input, STF_SCRATCH, 0)) == 0)
            continue;
        err_set(e, &ERR_INVALID, "cannot mount an input at %s: %m", target);
        return err_remedy(e, "Choose a place in the box with no link on the way, such as /mnt/x.");
    }
    return 0;
}
