#include "launcher/vm_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/overlay.h"
#include "launcher/tool.h"
#include "launcher/vm_boot.h"
#include "launcher/vm_host.h"
#include "launcher/vm_pack.h"
#include "wire/image.h"
#include "wire/msg.h"
#include "wire/saved.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TOOLCHAINS "toolchains"
#define TOOLCHAINS_KEPT DAYS(7)

enum { SUPERBLOCK_SIZE = 96 };

/* A guest remembers where things are on its disks, and one that is packed again may differ. */
static int add_to_key(const struct vm_name *name, int dir_fd, const char *as, struct buf *key,
                      struct err *e)
{
    uint8_t superblock[SUPERBLOCK_SIZE];
    AUTO_FD int fd = openat(dir_fd, as, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, superblock, sizeof superblock) != sizeof superblock) {
        err_set(e, &ERR_IO, HOME_VM_FILES "/%s in HUTCH_HOME is damaged", name->text);
        return err_remedy(e, "Remove it, and it will be made again.");
    }
    buf_printf(key, "%s:%016" PRIx64 " ", name->text,
               vm_hash(0, slice_of(superblock, sizeof superblock)));
    return 0;
}

static int link_whole(const struct pack *pack, const char *as, const char *id, int dir_fd,
                      struct buf *key, struct err *e)
{
    struct vm_name name;
    snprintf(name.text, sizeof name.text, "%s-%s", as, id);
    if (vm_cache_link(&name, vm_pack, pack, dir_fd, as, e) < 0)
        return -1;
    return add_to_key(&name, dir_fd, as, key, e);
}

static int link_tree(const struct launch *launch, int dir_fd, struct buf *key, struct err *e)
{
    const struct launch_image *image = &launch->spec.image;
    AUTO_FD int exists = overlay_open_tree(image, e);
    if (exists < 0)
        return -1;
    AUTO_FREE char *path = mem_format(HOME_STORE "/" STORE_TREES "/%s", image->tree);
    const struct pack pack = {launch->host, PACK_TREE, "the image", 1, {{path, .place = ""}}};
    return link_whole(&pack, SAVED_TREE, image->tree, dir_fd, key, e);
}

static int link_skeleton(const struct launch *launch, int dir_fd, struct buf *key, struct err *e)
{
    struct image image = launch->image;
    if (!*image.path && image_prepare(launch->host, &image, e) < 0)
        return -1;
    AUTO_FREE char *path = mem_format("%s/" IMAGE_ROOT, image.path);
    const struct pack pack = {
        launch->host, PACK_SKELETON, "the host image", 1, {{path, .place = ""}}};
    return link_whole(&pack, SAVED_SKELETON, basename(image.path), dir_fd, key, e);
}

int vm_roots_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e)
{
    if (*launch->spec.image.tree && link_tree(launch, dir_fd, key, e) < 0)
        return -1;
    if (!image_is_on_host(&launch->spec.image))
        return 0;
    struct vm_name name = vm_host_current();
    if (link_skeleton(launch, dir_fd, key, e) < 0 ||
        vm_host_link_as(launch->host, &name, dir_fd, e) < 0)
        return -1;
    return add_to_key(&name, dir_fd, SAVED_HOST, key, e);
}

/* Fails, quietly, unless all are toolchains: those are large and seldom change, whereas a copy of
 * anything else should go with its box. */
static int name_toolchains(const struct pack *pack, struct vm_name *name)
{
    uint64_t version = 0;
    for (size_t i = 0; i < pack->count; i++)
        if (!pack->sources[i].grant->scratch)
            return -1;
    for (size_t i = 0; i < pack->count; i++) {
        const struct grant *grant = pack->sources[i].grant;
        AUTO_FD int top = pack->host->privileged ? fcntl(grant->mount_fd, F_DUPFD_CLOEXEC, 0)
                                                 : open(grant->path, O_PATH | O_CLOEXEC);
        struct stat st;
        if (top < 0 || fstat(top, &st) < 0 || st.st_ino != grant->st.st_ino ||
            vm_pack_list(pack, &pack->sources[i], top, NULL, &version, &(struct err){0}) < 0)
            return -1;
    }
    *name = vm_name(TOOLCHAINS, version);
    return 0;
}

int vm_inputs_pack(const struct launch *launch, int dir_fd, struct buf *for_steward, struct err *e)
{
    struct pack pack = {launch->host, PACK_INPUTS, "the box's inputs",
                        .count = launch->spec.grant_count};
    if (pack.count == 0)
        return 0;
    for (size_t i = 0; i < pack.count; i++) {
        const struct grant *grant = &launch->grants[i];
        const char *target = launch->spec.grants[i].target;
        pack.sources[i] = (struct pack_source){NULL, grant, target, buf_slice(&grant->hidden)};
        AUTO_BUF struct buf input = {.max = KIB(1)};
        msg_put_str(&input, STF_TARGET, target);
        msg_put_u64(&input, STF_SCRATCH, grant->scratch);
        msg_put(for_steward, STF_INPUT, buf_slice(&input));
    }
    struct vm_name name;
    if (name_toolchains(&pack, &name) == 0)
        return vm_cache_link(&name, vm_pack, &pack, dir_fd, SAVED_INPUTS, e);
    return vm_file_make(dir_fd, SAVED_INPUTS, vm_pack, &pack, e);
}

int vm_disk_make(int dir_fd, uint64_t size, struct err *e)
{
    AUTO_FD int fd = openat(dir_fd, VM_DISK, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_FREE char *path = mem_format("/proc/%d/fd/%d", getpid(), fd);
    AUTO_FREE char *journal =
        mem_format("-Jsize=%" PRIu64, min_u64(max_u64(size / MIB(256), 4), 64));
    const char *const mkfs[] = {"mkfs.ext4",
                                "-qF",
                                "-m0",
                                "-b4096",
                                "-i8192",
                                "-I256",
                                "-Ohas_journal,^resize_inode,meta_bg,sparse_super",
                                "-Elazy_itable_init=1,lazy_journal_init=1,root_owner=0:0",
                                journal,
                                path,
                                NULL};
    int status = 0;
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        status = disk_explain(e, "make the microVM's disk");
    else if (tool_run(mkfs, NULL, e) < 0)
        status = err_remedy(e, "Install e2fsprogs, and check that HUTCH_HOME has room.");
    if (status < 0)
        unlinkat(dir_fd, VM_DISK, 0);
    return status;
}

static bool has_origin(const char *name, const char *prefix, const char *directory)
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    AUTO_FREE char *path = mem_format("%s/%s", directory, name + strlen(prefix));
    return access(path, F_OK) == 0;
}

static bool is_wanted(const void *host, const char *name, const struct stat *st)
{
    /* Each link that comes or goes renews the change time. */
    if (strncmp(name, TOOLCHAINS, strlen(TOOLCHAINS)) == 0)
        return clock_wall_ms() - SECONDS(st->st_ctime) < TOOLCHAINS_KEPT;
    return has_origin(name, SAVED_TREE "-", HOME_STORE "/" STORE_TREES) ||
           has_origin(name, SAVED_SKELETON "-", HOME_IMAGES) ||
           strcmp(name, vm_boot_current(host).text) == 0 ||
           strcmp(name, vm_host_current().text) == 0;
}

void vm_files_tidy(const struct host *host)
{
    vm_cache_sweep(is_wanted, host);
}
