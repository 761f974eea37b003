#include "cli/project/staging.h"

#include "base/fd.h"
#include "base/random.h"
#include "tree/beneath.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const struct manifest_entry *staging_side(const struct project_record *r, const char *path,
                                          bool after)
{
    const struct manifest_entry *entry =
        manifest_find(after ? &r->report.files : &r->baseline.applied, path);
    entry = entry ? entry : manifest_find(&r->baseline.manifest, path);
    return entry_has_content(entry) ? entry : NULL;
}

static int open_before(const struct project_record *r, const struct manifest_entry *entry,
                       struct err *e)
{
    char name[17];
    random_hex(name, sizeof name);
    bool is_small = entry->size <= MIB(1);
    AUTO_FD int fd = is_small
                         ? memfd_create("before", MFD_CLOEXEC)
                         : openat(r->staging.fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || (!is_small && unlinkat(r->staging.fd, name, 0) < 0))
        return err_sys(e, "cannot make a file for %s", entry->path);
    if (baseline_copy(&r->baseline, entry, fd, e) < 0)
        return -1;
    return lseek(fd, 0, SEEK_SET) < 0 ? err_sys(e, "cannot rewind %s", entry->path) : fd_take(&fd);
}

static int open_parent(const struct project_changes *c, const char *path, bool make,
                       const char **name, struct err *e)
{
    const char *slash = strrchr(path, '/');
    uint64_t made = 0;
    *name = slash ? slash + 1 : path;
    return beneath_open(c->after_fd, slice_of(path, slash ? (size_t)(slash - path) : 0),
                        make ? &made : NULL, e);
}

int staging_add_original(const struct project_changes *c, const struct manifest_entry *entry,
                         struct err *e)
{
    const char *name;
    AUTO_FD int dir_fd = open_parent(c, entry->path, true, &name, e);
    if (dir_fd < 0)
        return -1;
    if (entry->kind == ENTRY_LINK) {
        char target[PATH_MAX] = "";
        AUTO_FD int fd = open_before(c->record, entry, e);
        if (fd >= 0 &&
            (read(fd, target, sizeof target - 1) < 0 || symlinkat(target, dir_fd, name) < 0))
            return err_sys(e, "cannot stage %s", entry->path);
        return fd < 0 ? -1 : 0;
    }
    AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            entry->kind == ENTRY_PLAIN ? 0644 : 0755);
    return fd < 0 ? err_sys(e, "cannot stage %s", entry->path)
                  : baseline_copy(&c->record->baseline, entry, fd, e);
}

int project_change_read(const struct project_changes *changes, size_t index, bool after,
                        struct err *e)
{
    const char *path = changes->items[index].path, *name;
    const struct manifest_entry *entry = staging_side(changes->record, path, after);
    if (!entry)
        return err_set(e, &ERR_INTERNAL, "%s has no such side", path);
    if (!after)
        return open_before(changes->record, entry, e);
    AUTO_FD int dir_fd = open_parent(changes, path, false, &name, e);
    if (dir_fd < 0)
        return -1;
    if (entry->kind != ENTRY_LINK) {
        int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        return fd < 0 ? err_sys(e, "cannot open the box's %s", path) : fd;
    }
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir_fd, name, target, sizeof target);
    AUTO_FD int fd = len < 0 ? -1 : memfd_create("link", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, target, (size_t)len, 0) != len)
        return err_sys(e, "cannot read the box's link %s", path);
    return fd_take(&fd);
}
