#include "cli/kernel/kernel.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/home.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/print.h"
#include "wire/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOME_KERNEL_LOCK "kernel.lock"
#define HOME_KERNEL_WORK "kernel.new"
/* Within that. */
#define UNPACKED "unpacked"
#define DRAFT "draft"

static char *find_packaged_kernel(const char *root)
{
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    char *found = NULL;
    for (const FTSENT *entry; tree && !found && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F && text_starts_with(entry->fts_name, "vmlinuz"))
            found = mem_strdup(entry->fts_path);
    if (tree)
        fts_close(tree);
    return found;
}

static int check_modules_operand(const char *modules, struct err *e)
{
    struct stat st;
    if (stat(modules, &st) < 0)
        return err_file(e, "cannot read %s", modules);
    if (S_ISDIR(st.st_mode) || kernel_is_package(modules))
        return 0;
    err_set(e, &ERR_INVALID, "%s is neither a directory nor a package", modules);
    return err_remedy(e, "Give --modules a directory such as /lib/modules/RELEASE, or a .deb.");
}

static int write_draft(const char *work, const char *path, const char *what, const char *modules,
                       struct err *e)
{
    AUTO_BUF struct buf image = {.max = KERNEL_MAX_FILE};
    char release[KERNEL_RELEASE_SIZE];
    if (kernel_image_read(path, what, &image, release, e) < 0)
        return -1;
    AUTO_FREE char *line = mem_format("%s\n", release);
    AUTO_FD int work_fd = dir_open(AT_FDCWD, work);
    AUTO_FD int draft = work_fd < 0 ? -1 : dir_make_path(work_fd, DRAFT, 0755);
    AUTO_FD int modules_fd = draft < 0 ? -1 : dir_make_path(draft, KERNEL_MODULES, 0755);
    /* Whatever the umask, a box's own id must be able to read it. */
    if (modules_fd < 0 || file_create(draft, KERNEL_IMAGE, 0444, buf_slice(&image)) < 0 ||
        fchmodat(draft, KERNEL_IMAGE, 0444, 0) < 0 ||
        file_create(draft, KERNEL_RELEASE, 0444, slice_str(line)) < 0)
        return err_sys(e, "write the kernel");
    return modules ? kernel_modules_gather(modules, release, modules_fd, e) : 0;
}

static int make_draft(const char *work, const char *file, const char *modules, struct err *e)
{
    AUTO_FREE char *root = mem_format("%s/" UNPACKED, work);
    bool is_packaged = !file || kernel_is_package(file);
    if ((modules && check_modules_operand(modules, e) < 0) ||
        (is_packaged &&
         (file ? kernel_package_unpack(file, root, e) : kernel_package_fetch(work, root, e)) < 0))
        return -1;
    bool packaged_modules = modules ? kernel_is_package(modules) : is_packaged;
    if (modules && packaged_modules && kernel_package_unpack(modules, root, e) < 0)
        return -1;
    AUTO_FREE char *path = is_packaged ? find_packaged_kernel(root) : mem_strdup(file);
    if (!path) {
        err_set(e, &ERR_INVALID, "there is no kernel in %s", file ? file : "the package");
        return err_remedy(e, "Name a package that has a vmlinuz, such as linux-image-RELEASE.");
    }
    return write_draft(work, path, is_packaged ? "the package's vmlinuz" : file,
                       packaged_modules ? root : modules, e);
}

static int sync_files(int parent_fd, const char *path)
{
    AUTO_FD int fd = dir_open(parent_fd, path);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FD int file = openat(fd, name, O_RDONLY | O_CLOEXEC);
        if (file < 0 || fsync(file) < 0)
            return -1;
    }
    return listing ? fsync(fd) : -1;
}

static int install(int home_fd, struct err *e)
{
    const char *draft = HOME_KERNEL_WORK "/" DRAFT;
    if (sync_files(home_fd, HOME_KERNEL_WORK "/" DRAFT "/" KERNEL_MODULES) < 0 ||
        sync_files(home_fd, draft) < 0)
        return err_sys(e, "write the kernel");
    if (renameat2(home_fd, draft, home_fd, HOME_KERNEL, RENAME_EXCHANGE) == 0)
        return 0;
    /* There was none, or this file system cannot exchange. */
    if ((errno != ENOENT && errno != EINVAL) || dir_remove_tree(home_fd, HOME_KERNEL) < 0 ||
        renameat(home_fd, draft, home_fd, HOME_KERNEL) < 0)
        return err_sys(e, "put the kernel in place");
    return 0;
}

static int prepare(const char *file, const char *modules, bool only_first, struct err *e)
{
    struct home home;
    if (home_open(NULL, &home, e) < 0)
        return -1;
    AUTO_FD int home_fd = home.fd;
    AUTO_FD int lock_fd = openat(home_fd, HOME_KERNEL_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock_fd < 0 || flock(lock_fd, LOCK_EX) < 0)
        return err_sys(e, "lock the kernel");
    if (only_first && faccessat(home_fd, HOME_KERNEL "/" KERNEL_IMAGE, F_OK, 0) == 0)
        return 0;
    if (only_first)
        print_note("fetching the distribution's kernel for microVMs; this, and packing an image "
                   "for them, is done once and can take a minute");
    if (dir_remove_tree(home_fd, HOME_KERNEL_WORK) < 0 ||
        mkdirat(home_fd, HOME_KERNEL_WORK, 0700) < 0)
        return err_sys(e, "make room for the kernel");
    AUTO_FREE char *work = mem_format("%s/" HOME_KERNEL_WORK, home.path);
    int status = make_draft(work, file, modules, e) < 0 ? -1 : install(home_fd, e);
    dir_remove_tree(home_fd, HOME_KERNEL_WORK);
    return status;
}

int kernel_prepare(const char *file, const char *modules, struct err *e)
{
    return prepare(file, modules, false, e);
}

int kernel_prepare_first(struct err *e)
{
    return prepare(NULL, NULL, true, e);
}
