#include "base/dir.h"

#include "base/fd.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REMOVE_MAX_DEPTH = 32 };

static bool follows_anyway;

void dir_test_kernel(void)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, "/proc/self");
    follows_anyway = fd >= 0;
}

int dir_open_as(int parent_fd, const char *name, int access)
{
    AUTO_FD int fd = openat(parent_fd, name, access | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || !follows_anyway)
        return fd_take(&fd);
    struct stat opened, named;
    if (fstat(fd, &opened) < 0 || fstatat(parent_fd, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    errno = ENOTDIR;
    return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino ? fd_take(&fd) : -1;
}

int dir_open(int parent_fd, const char *name)
{
    return dir_open_as(parent_fd, name, O_RDONLY);
}

int dir_make_path(int root_fd, const char *path, mode_t mode)
{
    AUTO_FD int current = dir_open(root_fd, ".");
    struct slice rest = slice_str(path), part;
    while (current >= 0 && rest.len) {
        slice_split(&rest, '/', &part);
        if (part.len == 0)
            continue;
        char name[NAME_MAX + 1];
        if (!slice_to_str(part, name, sizeof name) || strcmp(name, "..") == 0) {
            errno = EINVAL;
            return -1;
        }
        int next = dir_open(current, name);
        if (next < 0 && errno == ENOENT && (mkdirat(current, name, mode) == 0 || errno == EEXIST))
            next = dir_open(current, name);
        fd_drop(&current);
        current = next;
    }
    return fd_take(&current);
}

DIR *dir_list(int dir_fd)
{
    AUTO_FD int fd = dir_open(dir_fd, ".");
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_take(&fd);
    return listing;
}

const char *dir_next(DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void dir_drop(DIR **listing)
{
    int saved = errno;
    if (*listing)
        closedir(*listing);
    *listing = NULL;
    errno = saved;
}

int dir_is_mount_root(int parent_fd, int fd)
{
    struct statx st, parent;
    if (statx(fd, "", AT_EMPTY_PATH, 0, &st) < 0)
        return -1;
    if (st.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return (st.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    /* Of the kernels that hutch runs on, only gVisor cannot tell, and there each mount has a device
     * of its own. */
    if (statx(parent_fd, "", AT_EMPTY_PATH, 0, &parent) < 0)
        return -1;
    return st.stx_dev_major != parent.stx_dev_major || st.stx_dev_minor != parent.stx_dev_minor;
}

/* Opens a directory for emptying, first giving its owner the rights that this needs. */
static int open_for_removal(int parent_fd, const char *name)
{
    /* Not openat2(), which a box's filter may withhold. */
    AUTO_FD int fd = dir_open_as(parent_fd, name, O_PATH);
    struct statx st;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_MODE, &st) < 0)
        return -1;
    if (dir_is_mount_root(parent_fd, fd) != 0) {
        errno = EXDEV;
        return -1;
    }
    if ((st.stx_mode & S_IRWXU) != S_IRWXU) {
        char link[40];
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        chmod(link, S_IRWXU);
    }
    return dir_open(fd, ".");
}

/* A directory nested too deeply is moved up into top_fd, for a later pass to remove. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by REMOVE_MAX_DEPTH
static int remove_entry(int top_fd, int parent_fd, const char *name, int depth)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    AUTO_FD int fd = open_for_removal(parent_fd, name);
    if (fd < 0)
        return -1;
    if (depth == REMOVE_MAX_DEPTH) {
        char moved[33];
        random_hex(moved, sizeof moved);
        return renameat(parent_fd, name, top_fd, moved);
    }
    for (bool was_empty = false; !was_empty;) {
        AUTO_DIR DIR *listing = dir_list(fd);
        if (!listing)
            return -1;
        was_empty = true;
        for (const char *child; (child = dir_next(listing)); was_empty = false)
            if (remove_entry(depth ? top_fd : fd, fd, child, depth + 1) < 0)
                return -1;
    }
    return unlinkat(parent_fd, name, AT_REMOVEDIR);
}

int dir_remove_tree(int parent_fd, const char *name)
{
    return remove_entry(-1, parent_fd, name, 0);
}
