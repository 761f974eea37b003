#include "walls/grant_place.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/fnv.h"
#include "base/mem.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int grant_place_make_way(int top_fd, struct slice path, uid_t user)
{
    AUTO_FD int current = dir_open(top_fd, ".");
    for (struct slice part; current >= 0 && path.len;) {
        slice_split(&path, '/', &part);
        char name[NAME_MAX + 1];
        errno = EINVAL;
        if (!slice_to_str(part, name, sizeof name) || !*name || strcmp(name, "..") == 0)
            return -1;
        bool made = mkdirat(current, name, 0755) == 0;
        AUTO_FD int parent = fd_take(&current);
        current = dir_open(parent, name);
        struct stat st;
        if (current < 0 || fstat(current, &st) < 0 ||
            (made && (fchown(current, user, user) < 0 || fchmod(current, 0755) < 0)) ||
            (!made && !(st.st_mode & S_IXOTH) && fchmod(current, (st.st_mode & 07777) | 0111) < 0))
            return -1;
    }
    return fd_take(&current);
}

int grant_place_make(int root_fd, const char *target, enum grant_shape shape, uid_t user)
{
    if (shape == GRANT_SCRATCH)
        return grant_place_make_way(root_fd, slice_str(target + 1), user);
    AUTO_FREE char *path = mem_format(".%s", target);
    if (shape == GRANT_DIRECTORY)
        return dir_make_path(root_fd, path, 0755);
    char *name = strrchr(path, '/');
    *name++ = '\0';
    AUTO_FD int parent = dir_make_path(root_fd, path, 0755);
    struct stat st;
    if (parent < 0 ||
        (mknodat(parent, name, S_IFREG | 0444, 0) < 0 && errno != EEXIST && errno != EROFS))
        return -1;
    AUTO_FD int place = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0 || fstat(place, &st) < 0)
        return -1;
    errno = EEXIST;
    return S_ISREG(st.st_mode) ? fd_take(&place) : -1;
}

int grant_place_overlay(const char *scratch, const char *target, const char *options, uid_t user)
{
    AUTO_FREE char *upper = mem_format("%016" PRIx64, fnv_hash(target));
    AUTO_FREE char *work = mem_format("%s.work", upper);
    AUTO_FD int scratch_fd = dir_make_path(AT_FDCWD, scratch, 0755);
    AUTO_FD int top =
        scratch_fd < 0 ? -1 : grant_place_make_way(scratch_fd, slice_str(upper), user);
    /* An earlier volatile mount has left a mark in its work directory. */
    if (top < 0 || dir_remove_tree(scratch_fd, work) < 0 || mkdirat(scratch_fd, work, 0700) < 0)
        return -1;
    AUTO_FREE char *all =
        mem_format("%s,upperdir=%s/%s,workdir=%s/%s", options, scratch, upper, scratch, work);
    return mount_detached("overlay", all);
}
