/* A microVM's kernel, and its initramfs, which is a cpio archive in the "newc" format. */
#include "launcher/vm_boot.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/vm_files.h"
#include "wire/saved.h"
#include "wire/steward.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { MAX_INITRAMFS = 128 * 1024 * 1024, CONSOLE_MAJOR = 5, CONSOLE_MINOR = 1 };

struct boot {
    int kernel_fd;
    char guest[PATH_MAX + 16];
};

static void pad(struct buf *archive)
{
    buf_append(archive, "\0\0\0", -archive->len % 4);
}

static void add_entry(struct buf *archive, const char *name, mode_t mode, struct slice content)
{
    bool is_console = S_ISCHR(mode);
    /* inode, mode, uid, gid, links, time, size, two devices, the name's size, and a checksum */
    buf_printf(archive, "070701%08zx%08x%08x%08x%08x%08x%08zx%08x%08x%08x%08x%08zx%08x",
               archive->len, mode, 0, 0, 1, 0, content.len, 0, 0, is_console ? CONSOLE_MAJOR : 0,
               is_console ? CONSOLE_MINOR : 0, strlen(name) + 1, 0);
    buf_append(archive, name, strlen(name) + 1);
    pad(archive);
    buf_append(archive, content.ptr, content.len);
    pad(archive);
}

static int add_file(struct buf *archive, const char *name, int dir_fd, const char *path,
                    struct err *e)
{
    AUTO_BUF struct buf content = {.max = MAX_INITRAMFS};
    if (file_read(dir_fd, path, &content) < 0)
        return err_sys(e, "read %s for a microVM's initramfs", path);
    add_entry(archive, name, S_IFREG | 0755, buf_slice(&content));
    return 0;
}

static int make_initramfs(const void *context, int fd, struct err *e)
{
    const struct boot *boot = context;
    const struct slice none = slice_str("");
    AUTO_BUF struct buf archive = {.max = MAX_INITRAMFS};
    add_entry(&archive, "dev", S_IFDIR | 0755, none);
    add_entry(&archive, "dev/console", S_IFCHR | 0600, none);
    add_entry(&archive, INITRAMFS_MODULES, S_IFDIR | 0755, none);
    if (add_file(&archive, "init", AT_FDCWD, boot->guest, e) < 0)
        return -1;
    AUTO_FD int modules = dir_open(boot->kernel_fd, KERNEL_MODULES);
    AUTO_DIR DIR *listing = modules < 0 ? NULL : dir_list(modules);
    if (!listing)
        return err_set(e, &ERR_NO_KERNEL, "cannot list the modules of the microVMs' kernel: %m");
    for (const char *name; (name = dir_next(listing));) {
        AUTO_FREE char *inside = mem_format(INITRAMFS_MODULES "/%s", name);
        if (add_file(&archive, inside, modules, name, e) < 0)
            return -1;
    }
    add_entry(&archive, "TRAILER!!!", 0, none);
    if (archive.overflowed) {
        err_set(e, &ERR_TOO_LARGE, "the modules of the microVMs' kernel are too large");
        return err_remedy(e, "Strip them, and run `hutch kernel prepare` again.");
    }
    if (fd_write_all(fd, archive.data, archive.len) < 0)
        return disk_explain(e, "write a microVM's initramfs");
    return 0;
}

/* Not by the inode or its change time, which a copy or a link alters. */
static int mix_in(uint64_t *hash, int dir_fd, const char *path)
{
    struct stat st;
    if (fstatat(dir_fd, path, &st, 0) < 0)
        return -1;
    const int64_t parts[] = {st.st_size, st.st_mtim.tv_sec, st.st_mtim.tv_nsec};
    *hash = vm_hash(*hash, slice_of(parts, sizeof parts));
    return 0;
}

/* The modules are replaced together with the kernel, so its version covers them. */
static int survey(const struct host *host, struct boot *boot, struct vm_name *name, struct err *e)
{
    snprintf(boot->guest, sizeof boot->guest, "%s/hutch-guest", host->program_dir);
    boot->kernel_fd = dir_open(AT_FDCWD, HOME_KERNEL);
    uint64_t hash = 0;
    if (boot->kernel_fd < 0 || mix_in(&hash, boot->kernel_fd, KERNEL_IMAGE) < 0)
        return errno == ENOENT ? err_set(e, &ERR_NO_KERNEL, "microVMs have no kernel yet")
                               : err_sys(e, "open the microVMs' kernel");
    if (mix_in(&hash, AT_FDCWD, boot->guest) < 0) {
        err_sys(e, "find %s", boot->guest);
        return err_remedy(e, "Install hutch again: a program is missing.");
    }
    *name = vm_name(VM_INITRAMFS, hash);
    return 0;
}

struct vm_name vm_boot_current(const struct host *host)
{
    struct boot boot;
    struct vm_name name = {0};
    survey(host, &boot, &name, &(struct err){0});
    fd_drop(&boot.kernel_fd);
    return name;
}

int vm_boot_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e)
{
    struct boot boot;
    struct vm_name name = {0};
    int status = survey(launch->host, &boot, &name, e);
    AUTO_FD int kernel_fd = boot.kernel_fd;
    if (status < 0)
        return -1;
    if (vm_link_over(kernel_fd, KERNEL_IMAGE, dir_fd, VM_KERNEL) < 0)
        return disk_explain(e, "link the microVM's kernel");
    buf_printf(key, "%s ", name.text);
    return vm_cache_link(&name, make_initramfs, &boot, dir_fd, VM_INITRAMFS, e);
}
