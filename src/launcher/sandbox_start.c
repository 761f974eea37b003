#include "launcher/sandbox_start.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "launcher/disk.h"
#include "launcher/jail.h"
#include "launcher/kvm.h"
#include "launcher/memory.h"
#include "launcher/memory_fit.h"
#include "launcher/template.h"
#include "launcher/vm_files.h"
#include "walls/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int check_layer(const struct launch *launch, struct err *e)
{
    const struct source *source = &launch->layer.source;
    bool is_disk = source->record.walls == WALLS_MICROVM;
    if (source->fd < 0)
        return 0;
    if (is_disk != (launch->spec.walls == WALLS_MICROVM)) {
        err_set(e, &ERR_CONFLICT, "the snapshot is %s, which only %s can use",
                is_disk ? "a microVM's disk" : "a layer of files",
                is_disk ? "a microvm box" : "a container or gvisor box");
        return err_remedy(e, "Export it with --files-only, import that as an image, and use the "
                             "image.");
    }
    struct stat st;
    if (!is_disk || fstatat(source->fd, VM_DISK, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        (uint64_t)st.st_size <= launch->spec.limits.disk)
        return 0;
    err_set(e, &ERR_CONFLICT, "the snapshot's disk has %s, and a microVM's disk cannot shrink",
            units_size((uint64_t)st.st_size).text);
    return err_remedy(e, "Give --disk at least that size.");
}

static int open_memory(struct launch *launch, struct err *e)
{
    launch->memory_fd = memory_open(launch->host, launch->spec.snapshot, false);
    if (launch->memory_fd < 0) {
        err_set(e, &ERR_NO_SNAPSHOT, "the memory of snapshot %s is gone", launch->spec.snapshot);
        return err_remedy(e, "Add --files-only to start from its files alone.");
    }
    launch->memory = mem_zalloc(sizeof *launch->memory);
    if (memory_read_note(launch->memory_fd, SAVED_NOTE, launch->memory, e) < 0 ||
        memory_check_fit(launch, launch->memory, e) < 0)
        return -1;
    /* The machine keeps the CPUs that it has seen; the cgroup has the limit. */
    launch->sandbox_cpus = launch->memory->cpus;
    return memory_verify(launch->memory_fd, launch->memory, e);
}

int sandbox_resolve(struct launch *launch, struct err *e)
{
    const struct launch_spec *spec = &launch->spec;
    launch->outer = spec->limits;
    if (machine_choose_cpus(spec->limits.millicpus, launch->turn, &launch->cpus) < 0)
        return err_sys(e, "choose the box's CPUs");
    if (check_layer(launch, e) < 0)
        return -1;
    if (spec->walls == WALLS_NAMESPACES)
        return 0;
    launch->sandbox_cpus = (uint64_t)CPU_COUNT(&launch->cpus);
    launch->outer = jail_kind_of(launch)->limits(launch);
    if (vmm_find(spec->walls, &launch->vmm, e) < 0 ||
        (spec->walls == WALLS_MICROVM && !spec->emulated && kvm_check(e) < 0))
        return -1;
    return spec->with_memory ? open_memory(launch, e) : 0;
}

int sandbox_make_disk(const struct launch *launch, struct err *e)
{
    if (vm_disk_make(launch->layer.fd, launch->spec.limits.disk, e) < 0)
        return -1;
    return fchmodat(launch->layer.fd, VM_DISK, VM_DISK_MODE, 0) < 0 ? err_sys(e, "make the disk")
                                                                    : 0;
}

/* The steward grows the file system into the new room. */
static int fit_disk(const struct launch *launch, struct err *e)
{
    off_t size = (off_t)launch->spec.limits.disk;
    AUTO_FD int fd = openat(launch->layer.fd, VM_DISK, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || fchmod(fd, VM_DISK_MODE) < 0 ||
        (st.st_size < size && !launch->spec.revive && ftruncate(fd, size) < 0))
        return disk_explain(e, "open the microVM's disk");
    return 0;
}

int sandbox_clear_saved(struct sandbox *s, struct err *e)
{
    fd_drop(&s->saved_fd);
    s->saved_fd = sandbox_clear(s->launch, BOX_SAVED, e);
    if (s->saved_fd < 0)
        return -1;
    uid_t owner = jail_owner(s->launch);
    if (s->launch->ids == IDS_RANGE && fchown(s->saved_fd, owner, owner) < 0)
        return err_sys(e, "hand the sandbox a folder for its memory");
    return 0;
}

/* An export may have left it out, for its size. */
static int find_host_disk(const struct launch *launch, int vm_fd, struct err *e)
{
    const struct saved_file *wanted = saved_note_find(launch->memory, SAVED_HOST);
    if (!wanted || faccessat(vm_fd, SAVED_HOST, F_OK, 0) == 0)
        return 0;
    if (vm_host_link(launch, vm_fd, e) < 0)
        return -1;
    AUTO_FD int fd = openat(vm_fd, SAVED_HOST, O_RDONLY | O_CLOEXEC);
    struct checksum sum;
    if (fd >= 0 && checksum_of_file(fd, &sum) == 0 && checksum_equals(&sum, &wanted->sum)) {
        /* So that it stays when this host's programs change. */
        if (linkat(vm_fd, SAVED_HOST, launch->memory_fd, SAVED_HOST, 0) < 0 && errno != EEXIST)
            return disk_explain(e, "keep this host's programs with the snapshot");
        return 0;
    }
    err_set(e, &ERR_CONFLICT, "the snapshot's machine ran on other programs than this host has");
    return err_remedy(e, "Export it with --whole, or add --files-only to start from its files.");
}

static int link_memory(struct sandbox *s, int vm_fd, struct err *e)
{
    const struct launch *launch = s->launch;
    if (memory_link(launch->memory_fd, launch->memory, launch->dir_fd) < 0)
        return errno == ENOENT ? err_set(e, &ERR_NO_SNAPSHOT, "the snapshot was removed meanwhile")
                               : disk_explain(e, "take the snapshot's memory");
    s->box->redirects = launch->memory->redirects;
    if (launch->spec.walls != WALLS_MICROVM)
        return 0;
    return fit_disk(launch, e) < 0 ? -1 : find_host_disk(launch, vm_fd, e);
}

enum beginning { FROM_NOTHING, FROM_BARE_MACHINE, FROM_BUILT_BOX };

static int link_machine(struct sandbox *s, int vm_fd, enum beginning *out, struct err *e)
{
    const struct launch *launch = s->launch;
    bool has_disk = launch->layer.has_content;
    AUTO_BUF struct buf boot_key = {.max = KIB(64)}, roots_key = {.max = KIB(64)};
    if (vm_boot_link(launch, vm_fd, &boot_key, e) < 0 ||
        vm_roots_link(launch, vm_fd, &roots_key, e) < 0 || (has_disk && fit_disk(launch, e) < 0))
        return -1;
    if (!launch->host->uses_templates)
        return has_disk ? 0 : sandbox_make_disk(launch, e);
    *out = has_disk ? FROM_BARE_MACHINE : FROM_BUILT_BOX;
    return has_disk ? template_link_bare(s, buf_slice(&boot_key), e)
                    : template_link_ready(s, buf_slice(&boot_key), buf_slice(&roots_key), e);
}

static int gather_files(struct sandbox *s, enum beginning *from, struct buf *inputs, struct err *e)
{
    const struct launch *launch = s->launch;
    AUTO_FD int vm_fd = sandbox_clear(launch, BOX_VM_FILES, e);
    AUTO_FD int origin_fd = vm_fd < 0 ? -1 : sandbox_clear(launch, BOX_ORIGIN, e);
    *from = launch->spec.with_memory ? FROM_BUILT_BOX : FROM_NOTHING;
    if (origin_fd < 0 || sandbox_clear_saved(s, e) < 0 ||
        (launch->spec.with_memory && link_memory(s, vm_fd, e) < 0))
        return -1;
    if (launch->spec.walls != WALLS_MICROVM)
        return 0;
    if (!launch->spec.with_memory && link_machine(s, vm_fd, from, e) < 0)
        return -1;
    /* Last, so that no template sees them. */
    if (launch->spec.revive || faccessat(vm_fd, SAVED_INPUTS, F_OK, 0) == 0)
        return 0;
    return vm_inputs_pack(launch, vm_fd, inputs, e);
}

int sandbox_bring_up(struct sandbox *s, struct err *e)
{
    const struct launch *launch = s->launch;
    enum beginning from;
    AUTO_BUF struct buf inputs = WARDEN_MESSAGE;
    if (gather_files(s, &from, &inputs, e) < 0 || sandbox_start(s, from != FROM_NOTHING, e) < 0)
        return -1;
    if (from != FROM_BUILT_BOX &&
        (sandbox_go(s, e) < 0 || sandbox_set_up(s, launch->spec.id, e) < 0))
        return -1;
    return sandbox_note(s, e) < 0 ? -1 : sandbox_wake_anew(s, buf_slice(&inputs), e);
}
