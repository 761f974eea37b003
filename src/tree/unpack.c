#include "tree/unpack.h"

#include "base/fd.h"
#include "base/mem.h"
#include "tree/atomic_file.h"
#include "tree/beneath.h"
#include "tree/dir_attrs.h"
#include "tree/replace.h"
#include "wire/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct unpack {
    int root_fd;
    struct tar_reader reader;
    struct beneath_path path; /* of the current entry */
    int parent_fd;            /* kept while entries share it; no entry removes a directory */
    char parent[TAR_MAX_PATH + 1];
    struct atomic_file file;
    uint64_t unwritten;
    struct dir_attrs directories;
    uint64_t entries, skipped;
    struct err failure;
};

struct link_source {
    int dir_fd;
    const char *name;
};

static mode_t entry_mode(const struct unpack *u)
{
    return u->reader.entry.mode & 0777;
}

static int open_parent(struct unpack *u, struct err *e)
{
    struct slice wanted = slice_of(u->path.text, u->path.parent_len);
    if (u->parent_fd >= 0 && slice_equals(wanted, u->parent))
        return 0;
    fd_drop(&u->parent_fd);
    slice_to_str(wanted, u->parent, sizeof u->parent);
    u->parent_fd = beneath_open(u->root_fd, wanted, &u->entries, e);
    return u->parent_fd < 0 ? -1 : 0;
}

static int write_content(struct unpack *u, struct slice content, struct err *e)
{
    if (fd_write_all(u->file.fd, content.ptr, content.len) < 0)
        return err_file(e, "cannot write %s", u->path.text);
    u->unwritten -= content.len;
    if (u->unwritten)
        return 0;
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, u->reader.entry.mtime};
    if (futimens(u->file.fd, times) < 0)
        return err_file(e, "cannot set the time of %s", u->path.text);
    int result = atomic_file_commit(&u->file, u->path.name, entry_mode(u), u->path.text, e);
    atomic_file_drop(&u->file);
    return result;
}

static int begin_file(struct unpack *u, struct err *e)
{
    if (atomic_file_begin(&u->file, u->parent_fd, u->path.text, e) < 0)
        return -1;
    u->unwritten = u->reader.entry.size;
    return u->unwritten ? 0 : write_content(u, slice_str(""), e);
}

/* Leaves a directory that its owner can fill, whatever had the name before. */
static int make_open_directory(int parent_fd, const char *name, mode_t mode)
{
    if (mkdirat(parent_fd, name, mode | S_IRWXU) == 0)
        return 0;
    struct stat st;
    if (errno != EEXIST || fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISDIR(st.st_mode))
        return unlinkat(parent_fd, name, 0) < 0 ? -1 : mkdirat(parent_fd, name, mode | S_IRWXU);
    if ((st.st_mode & S_IRWXU) == S_IRWXU ||
        fchmodat(parent_fd, name, (st.st_mode & 0777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == EPERM ? 0 : -1; /* another user's directory may still admit us */
}

static int make_directory(struct unpack *u, struct err *e)
{
    if (make_open_directory(u->parent_fd, u->path.name, entry_mode(u)) < 0)
        return err_file(e, "cannot make the directory %s", u->path.text);
    return dir_attrs_add(&u->directories, u->path.text, entry_mode(u), u->reader.entry.mtime, e);
}

static int create_symlink(int dir_fd, const char *name, const void *target)
{
    return symlinkat(target, dir_fd, name);
}

static int make_symlink(struct unpack *u, struct err *e)
{
    const struct tar_entry *entry = &u->reader.entry;
    if (!entry->link[0])
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive has no target for the link %s",
                       u->path.text);
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, entry->mtime};
    if (replace_with(u->parent_fd, u->path.name, create_symlink, entry->link) < 0 ||
        utimensat(u->parent_fd, u->path.name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return err_file(e, "cannot make the link %s", u->path.text);
    return 0;
}

static int create_hardlink(int dir_fd, const char *name, const void *context)
{
    const struct link_source *source = context;
    return linkat(source->dir_fd, source->name, dir_fd, name, 0);
}

static int make_hardlink(struct unpack *u, struct err *e)
{
    struct beneath_path target;
    if (beneath_parse(u->reader.entry.link, &target, e) < 0)
        return -1;
    AUTO_FD int dir_fd =
        beneath_open(u->root_fd, slice_of(target.text, target.parent_len), NULL, e);
    if (dir_fd < 0)
        return -1;
    struct stat st;
    if (fstatat(dir_fd, target.name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return err_file(e, "cannot link %s to %s", u->path.text, target.text);
    if (!S_ISREG(st.st_mode)) {
        err_set(e, S_ISLNK(st.st_mode) ? &ERR_ESCAPE : &ERR_NOT_FILE,
                "the hard link %s leads to '%s', which is no regular file", u->path.text,
                target.text);
        return err_remedy(e, "Make the archive with tar's --hard-dereference.");
    }
    struct link_source source = {dir_fd, target.name};
    if (replace_with(u->parent_fd, u->path.name, create_hardlink, &source) < 0)
        return err_file(e, "cannot link %s to %s", u->path.text, target.text);
    return 0;
}

static int begin_entry(struct unpack *u, struct err *e)
{
    static int (*const makers[])(struct unpack *, struct err *) = {
        [TAR_FILE] = begin_file,
        [TAR_DIRECTORY] = make_directory,
        [TAR_SYMLINK] = make_symlink,
        [TAR_HARDLINK] = make_hardlink,
    };
    const struct tar_entry *entry = &u->reader.entry;
    if (++u->entries > UNPACK_MAX_ENTRIES) {
        err_set(e, &ERR_TOO_LARGE, "the archive has more than %d entries", UNPACK_MAX_ENTRIES);
        return err_remedy(e, "Copy the tree in several parts.");
    }
    if (beneath_parse(entry->path, &u->path, e) < 0)
        return -1;
    if (entry->type == TAR_SPECIAL) {
        u->skipped++;
        return 0;
    }
    if (u->path.text[0])
        return open_parent(u, e) < 0 ? -1 : makers[entry->type](u, e);
    if (entry->type != TAR_DIRECTORY)
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive has a file or link without a name");
    return 0;
}

static int take_input(struct unpack *u, struct slice bytes, struct err *e)
{
    for (;;) {
        struct slice content;
        enum tar_event event = tar_read(&u->reader, &bytes, &content, e);
        if (event == TAR_MORE)
            return 0;
        if (event == TAR_BAD)
            return -1;
        if ((event == TAR_ENTRY ? begin_entry(u, e) : write_content(u, content, e)) < 0)
            return -1;
    }
}

static int report(struct unpack *u, struct err *e)
{
    if (!u->failure.kind)
        return 0;
    atomic_file_drop(&u->file);
    *e = u->failure;
    return -1;
}

struct unpack *unpack_new(int dir_fd)
{
    struct unpack *u = mem_zalloc(sizeof *u);
    u->root_fd = dir_fd;
    u->parent_fd = -1;
    u->file = (struct atomic_file)ATOMIC_FILE_INIT;
    return u;
}

int unpack_write(struct unpack *u, struct slice bytes, struct err *e)
{
    if (!u->failure.kind)
        take_input(u, bytes, &u->failure);
    return report(u, e);
}

int unpack_finish(struct unpack *u, struct err *e)
{
    if (!u->failure.kind && tar_read_finish(&u->reader, &u->failure) == 0)
        dir_attrs_apply(&u->directories, u->root_fd, &u->failure);
    return report(u, e);
}

uint64_t unpack_skipped(const struct unpack *u)
{
    return u->skipped;
}

void unpack_free(struct unpack *u)
{
    if (!u)
        return;
    atomic_file_drop(&u->file);
    fd_drop(&u->parent_fd);
    dir_attrs_free(&u->directories);
    tar_reader_free(&u->reader);
    free(u);
}
