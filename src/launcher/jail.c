#include "launcher/jail.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/copy.h"
#include "launcher/vm_files.h"
#include "walls/mounts.h"
#include "wire/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define OTHER_PROGRAMS "/programs"

/* The home is out of reach from the stage, so these are taken first. */
struct parts {
    int warden, program, etc, origin, vm;
};

const struct jail_kind *jail_kind_of(const struct launch *launch)
{
    return launch->spec.walls == WALLS_GVISOR ? &JAIL_GVISOR : &JAIL_MICROVM;
}

uid_t jail_owner(const struct launch *launch)
{
    return launch->ids == IDS_RANGE ? launch->first_id + jail_kind_of(launch)->warden_id
                                    : launch->host->uid;
}

char *jail_program(const struct launch *launch)
{
    const char *path = launch->vmm.path;
    return image_shows_host_path(path) ? mem_strdup(path)
                                       : mem_format(OTHER_PROGRAMS "%s", strrchr(path, '/'));
}

int jail_attach(int mount_fd, const char *path)
{
    AUTO_FREE char *place = mem_format(STAGE_JAIL "%s", path);
    struct stat st;
    if (mount_fd < 0 || fstat(mount_fd, &st) < 0 ||
        (S_ISDIR(st.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG | 0644, 0)) < 0)
        return -1;
    return mount_attach(mount_fd, AT_FDCWD, place);
}

static int clone_restricted(const char *path, bool with_submounts, unsigned attributes)
{
    AUTO_FD int fd = mount_clone(AT_FDCWD, path, with_submounts);
    return fd < 0 || mount_restrict(fd, attributes) < 0 ? -1 : fd_take(&fd);
}

int jail_add_device(const char *name)
{
    AUTO_FREE char *path = mem_format("/dev/%s", name);
    AUTO_FD int device =
        clone_restricted(path, false, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    return jail_attach(device, path);
}

static int clone_of_box(const struct launch *launch, const char *name, unsigned attributes)
{
    AUTO_FREE char *path = mem_format(HOME_BOXES "/%s/%s", launch->spec.id, name);
    return clone_restricted(path, false, attributes | MOUNT_ATTR_NOEXEC);
}

static int take_parts(const struct launch *launch, struct parts *out, int *saved_fd, struct err *e)
{
    AUTO_FREE char *warden = mem_format("%s/" IMAGE_WARDEN, launch->image.path);
    AUTO_FREE char *etc = mem_format("%s/" IMAGE_ROOT "/etc", launch->image.path);
    *out = (struct parts){
        .warden = clone_restricted(warden, false, MOUNT_READ_ONLY),
        .program = clone_restricted(launch->vmm.path, false, MOUNT_READ_ONLY),
        .etc = clone_restricted(etc, false, MOUNT_READ_ONLY),
        .origin = clone_of_box(launch, BOX_ORIGIN, MOUNT_READ_ONLY),
        .vm = clone_of_box(launch, BOX_VM_FILES, MOUNT_READ_ONLY),
    };
    *saved_fd = clone_of_box(launch, BOX_SAVED, MOUNT_SAFE);
    if (out->warden < 0 || out->program < 0 || out->etc < 0 || out->origin < 0 || out->vm < 0 ||
        *saved_fd < 0)
        return ids_explain_refusal(e, "mount the sandbox's files");
    return 0;
}

static int add_host_dir(const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return 0;
    if (S_ISDIR(st.st_mode)) {
        AUTO_FD int programs = clone_restricted(path, true, MOUNT_READ_ONLY);
        return jail_attach(programs, path);
    }
    AUTO_FREE char *link = mem_format(STAGE_JAIL "%s", path);
    return copy_entry(AT_FDCWD, path, AT_FDCWD, link, &(struct copy_options){0});
}

static int add_programs(const struct launch *launch, const struct parts *parts)
{
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++)
        if (add_host_dir(IMAGE_HOST_DIRS[i]) < 0)
            return -1;
    AUTO_FREE char *program = jail_program(launch);
    if (!image_shows_host_path(program) &&
        (mkdir(STAGE_JAIL OTHER_PROGRAMS, 0755) < 0 || jail_attach(parts->program, program) < 0))
        return -1;
    return jail_attach(parts->etc, "/etc") < 0 ? -1 : jail_attach(parts->warden, JAIL_WARDEN);
}

static int add_common_parts(const struct launch *launch, const struct parts *parts)
{
    static const char *const devices[] = {"null", "zero", "random", "urandom"};
    if (mkdir(STAGE_JAIL, 0755) < 0 ||
        mount_new("tmpfs", STAGE_JAIL, MS_NODEV, "mode=755,size=1m") < 0 ||
        mkdir(STAGE_JAIL "/dev", 0755) < 0 || mkdir(STAGE_JAIL JAIL_SCRATCH, 0755) < 0 ||
        mount_new("tmpfs", STAGE_JAIL JAIL_SCRATCH, MS_NODEV | MS_NOEXEC,
                  "mode=1777,size=16m,nr_inodes=1024") < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(devices); i++)
        if (jail_add_device(devices[i]) < 0)
            return -1;
    if (jail_attach(parts->origin, JAIL_ORIGIN) < 0 || jail_attach(parts->vm, JAIL_VM) < 0)
        return -1;
    return add_programs(launch, parts);
}

static int mount_processes(void)
{
    if (mkdir("processes", 0755) < 0 ||
        mount_new("proc", "processes", MS_NODEV | MS_NOEXEC, "subset=pid") < 0)
        return -1;
    return mount_clone(AT_FDCWD, "processes", false);
}

/* What this process holds closes when it becomes the warden. */
int jail_build(const struct launch *launch, struct jail *out, struct err *e)
{
    const struct jail_kind *kind = jail_kind_of(launch);
    struct parts parts;
    if (mount_stop_propagation(false) < 0)
        return ids_explain_refusal(e, "mount a file system in the box");
    if (take_parts(launch, &parts, &out->saved_fd, e) < 0 ||
        kind->lay_out(launch, &out->rootfs, e) < 0)
        return -1;
    if (add_common_parts(launch, &parts) < 0 || kind->furnish(launch) < 0)
        return ids_explain_refusal(e, "build the sandbox's jail");
    out->proc_fd = mount_processes();
    if (out->proc_fd < 0)
        return ids_explain_refusal(e, "mount /proc");
    if (mount_new(NULL, STAGE_JAIL, MS_REMOUNT | MS_RDONLY | MS_NODEV, NULL) < 0)
        return ids_explain_refusal(e, "seal the sandbox's jail");
    return rootfs_pivot(STAGE_JAIL, e);
}
