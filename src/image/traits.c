#include "image/traits.h"

#include "base/text.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

bool traits_keeps_xattr(const char *name)
{
    return strcmp(name, "security.capability") == 0 ||
           (text_starts_with(name, "user.") && !text_starts_with(name, "user.overlay.") &&
            !text_starts_with(name, "user.fuseoverlayfs."));
}

void traits_visit_xattrs(int fd, xattr_visitor *visit, void *context)
{
    static char names[XATTR_LIST_MAX];
    static uint8_t value[XATTR_SIZE_MAX];
    ssize_t total = flistxattr(fd, NULL, 0) > 0 ? flistxattr(fd, names, sizeof names) : 0;
    for (ssize_t at = 0; at < total; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        ssize_t len = traits_keeps_xattr(name) ? fgetxattr(fd, name, value, sizeof value) : -1;
        if (len >= 0)
            visit(context, name, slice_of(value, (size_t)len));
    }
}

int traits_set_time(int fd, struct timespec mtime)
{
    return futimens(fd, (const struct timespec[]){mtime, mtime});
}

int traits_apply(int fd, const char *name, const struct stat *st, enum image_ids ids)
{
    if (ids != IMAGE_IDS_SINGLE && fchownat(fd, name ? name : "", st->st_uid, st->st_gid,
                                            AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    mode_t mode = st->st_mode & 07777;
    /* On the host, the bit would lend the caller's own rights. */
    if (ids == IMAGE_IDS_SINGLE && !S_ISDIR(st->st_mode))
        mode &= ~(mode_t)(S_ISUID | S_ISGID);
    if (!name)
        return fchmod(fd, mode) < 0 ? -1 : traits_set_time(fd, st->st_mtim);
    if (!S_ISLNK(st->st_mode) && fchmodat(fd, name, mode, 0) < 0)
        return -1;
    return utimensat(fd, name, (const struct timespec[]){st->st_mtim, st->st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}
