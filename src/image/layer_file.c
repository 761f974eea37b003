#include "image/layer_file.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "image/traits.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { HOLE_SIZE = 4096, ROOM_STEP = 1024 * 1024 };

static unsigned owner(la_int64_t id)
{
    return id < 0 || id > TRAITS_MAX_ID ? TRAITS_NOBODY : (unsigned)id;
}

static struct stat describe(struct archive_entry *entry)
{
    long nanoseconds = archive_entry_mtime_nsec(entry);
    return (struct stat){
        .st_mode = archive_entry_mode(entry),
        .st_uid = owner(archive_entry_uid(entry)),
        .st_gid = owner(archive_entry_gid(entry)),
        .st_mtim = {archive_entry_mtime(entry),
                    nanoseconds >= 0 && nanoseconds < 1000000000 ? nanoseconds : 0},
    };
}

/* Not every disk can hold them, and few images need them. */
static void set_xattrs(int fd, struct archive_entry *entry)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (traits_keeps_xattr(name))
            fsetxattr(fd, name, value, size, 0);
}

static void remove_xattr(void *fd, const char *name, struct slice value)
{
    (void)value;
    fremovexattr(*(int *)fd, name);
}

static int write_content(const struct store *store, struct members *m, int fd, struct err *e)
{
    static uint64_t unchecked;
    struct slice bytes;
    uint64_t offset, end = 0;
    int more;
    while ((more = members_read(m, &bytes, &offset, e)) > 0) {
        if (bytes.len >= HOLE_SIZE && slice_is_zeros(bytes))
            continue;
        unchecked += bytes.len;
        if (unchecked >= ROOM_STEP && (unchecked = 0, store_check_room(store, bytes.len, e) < 0))
            return -1;
        if ((offset != end && lseek(fd, (off_t)offset, SEEK_SET) < 0) ||
            fd_write_all(fd, bytes.ptr, bytes.len) < 0)
            return store_error(e, "unpack %.200s", m->name);
        end = offset + bytes.len;
    }
    off_t size = archive_entry_size(m->entry);
    if (more == 0 && end != (uint64_t)size && ftruncate(fd, size) < 0)
        return store_error(e, "unpack %.200s", m->name);
    return more;
}

int layer_file_make(struct layer_target *target, struct members *m, int dir_fd, const char *name,
                    struct err *e)
{
    struct stat st = describe(m->entry);
    AUTO_FD int fd = -1;
    bool made;
    if (S_ISDIR(st.st_mode)) {
        made = (mkdirat(dir_fd, name, 0700) == 0 || errno == EEXIST) &&
               (fd = dir_open(dir_fd, name)) >= 0;
        if (made)
            traits_visit_xattrs(fd, remove_xattr, &fd);
    } else if (S_ISLNK(st.st_mode)) {
        const char *to = archive_entry_symlink(m->entry);
        if (!to || !*to || strlen(to) >= PATH_MAX)
            return err_set(e, &ERR_BAD_IMAGE, "the link %.200s has no valid target", m->name);
        made = symlinkat(to, dir_fd, name) == 0;
    } else if (S_ISFIFO(st.st_mode)) {
        made = mknodat(dir_fd, name, S_IFIFO | 0600, 0) == 0;
    } else {
        if (inflow_spend(&target->bytes, (uint64_t)archive_entry_size(m->entry), e) < 0)
            return -1;
        fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
        made = fd >= 0;
        if (made && write_content(target->store, m, fd, e) < 0)
            return -1;
    }
    if (!made ||
        traits_apply(fd < 0 ? dir_fd : fd, fd < 0 ? name : NULL, &st, target->store->ids) < 0)
        return store_error(e, "unpack %.200s", m->name);
    if (fd >= 0)
        set_xattrs(fd, m->entry);
    return 0;
}
