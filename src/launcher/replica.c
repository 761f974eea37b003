#include "launcher/replica.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Holds one more name, its inode number, for each copied file that has several. So a later name
 * finds it without a path, which could be too long. */
#define LINKS "links.work"

static const uint64_t SMALLEST_FILE = KIB(4);

/* A directory that is being copied. */
struct level {
    struct stat st;
    struct buf names; /* those still to do, each with its NUL; the first is the one in hand */
};

/* Only the deepest directory is open, so that depth costs no descriptors and no stack. */
struct walk {
    struct replica *r;
    int from_fd, to_fd, links_fd;
    struct level *levels;
    size_t depth;
    bool may_share;
};

bool replica_leaves_out(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return (suffix && strcmp(suffix, ".work") == 0) || strncmp(name, "grant", 5) == 0 ||
           strcmp(name, "lost+found") == 0;
}

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

static int take_room(struct replica *r, uint64_t bytes)
{
    if (bytes > r->room)
        return fail(ENOSPC);
    r->room -= bytes;
    return 0;
}

static int copy_data(struct replica *r, int from, int to, off_t size)
{
    for (off_t at = 0; at < size;) {
        at = lseek(from, at, SEEK_DATA);
        if (at < 0)
            return errno == ENXIO ? ftruncate(to, size) : -1;
        off_t hole = lseek(from, at, SEEK_HOLE);
        if (hole < 0 || take_room(r, (uint64_t)(hole - at)) < 0 || lseek(to, at, SEEK_SET) < 0)
            return -1;
        while (at < hole) {
            ssize_t n = sendfile(to, from, &at, (size_t)(hole - at));
            if (n <= 0)
                return n < 0 ? -1 : fail(ESTALE);
        }
    }
    return 0;
}

int replica_copy_content(int from, int to)
{
    struct stat st;
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    return fstat(from, &st) < 0
               ? -1
               : copy_data(&(struct replica){.room = UINT64_MAX}, from, to, st.st_size);
}

static int copy_file(struct walk *w, const char *name, off_t size)
{
    AUTO_FD int to = openat(w->to_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0 || size == 0)
        return to < 0 ? -1 : 0;
    AUTO_FD int from =
        openat(w->from_fd, name, O_RDONLY | O_NOFOLLOW | O_NOATIME | O_NOCTTY | O_CLOEXEC);
    if (from < 0)
        return -1;
    if (w->may_share) {
        if (ioctl(to, FICLONE, from) == 0)
            return 0;
        w->may_share = errno != EXDEV && errno != EOPNOTSUPP;
    }
    return copy_data(w->r, from, to, size);
}

static int copy_symlink(const struct walk *w, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(w->from_fd, name, target, sizeof target - 1) < 0)
        return -1;
    return symlinkat(target, w->to_fd, name);
}

static int count(struct replica *r, const struct stat *st)
{
    r->size += max_u64((uint64_t)st->st_blocks * 512, SMALLEST_FILE);
    return take_room(r, SMALLEST_FILE);
}

static int copy_leaf(struct walk *w, const char *name, const struct stat *st)
{
    char number[24];
    snprintf(number, sizeof number, "%llx", (unsigned long long)st->st_ino);
    if (st->st_nlink > 1) {
        if (linkat(w->links_fd, number, w->to_fd, name, 0) == 0)
            return 0;
        if (errno != ENOENT)
            return errno == EMLINK ? renameat(w->links_fd, number, w->to_fd, name) : -1;
    }
    int made = S_ISREG(st->st_mode)   ? copy_file(w, name, st->st_size)
               : S_ISLNK(st->st_mode) ? copy_symlink(w, name)
                                      : mknodat(w->to_fd, name, st->st_mode & S_IFMT, st->st_rdev);
    if (made < 0 || count(w->r, st) < 0 ||
        replica_describe(w->r, w->from_fd, w->to_fd, name, st) < 0)
        return -1;
    return st->st_nlink > 1 ? linkat(w->to_fd, name, w->links_fd, number, 0) : 0;
}

static int move_to(struct walk *w, const char *name, const struct stat *expected)
{
    AUTO_FD int from = dir_open(w->from_fd, name);
    AUTO_FD int to = dir_open(w->to_fd, name);
    struct stat st;
    if (from < 0 || to < 0 || fstat(from, &st) < 0)
        return -1;
    if (st.st_dev != expected->st_dev || st.st_ino != expected->st_ino)
        return fail(ESTALE);
    fd_drop(&w->from_fd);
    fd_drop(&w->to_fd);
    w->from_fd = fd_take(&from);
    w->to_fd = fd_take(&to);
    return 0;
}

static int add_level(struct walk *w, const struct stat *st)
{
    w->levels = mem_resize(w->levels, w->depth + 1, sizeof *w->levels);
    struct level *level = &w->levels[w->depth++];
    *level = (struct level){*st, {.max = GIB(1)}};
    AUTO_DIR DIR *listing = dir_list(w->from_fd);
    while (listing) {
        errno = 0;
        const char *name = dir_next(listing);
        if (!name)
            return errno ? -1 : 0;
        if ((w->depth > 1 || !replica_leaves_out(name)) &&
            !buf_append(&level->names, name, strlen(name) + 1))
            return fail(EMLINK);
    }
    return -1;
}

static const char *name_in_hand(const struct walk *w)
{
    return (const char *)w->levels[w->depth - 1].names.data;
}

static void finish_name(struct walk *w)
{
    buf_consume(&w->levels[w->depth - 1].names, strlen(name_in_hand(w)) + 1);
}

/* A directory is described last: filling it changes its times, and files would inherit its ACL. */
static int leave_level(struct walk *w)
{
    struct level *left = &w->levels[--w->depth];
    buf_free(&left->names);
    if (move_to(w, "..", &w->levels[w->depth - 1].st) < 0 ||
        replica_describe(w->r, w->from_fd, w->to_fd, name_in_hand(w), &left->st) < 0)
        return -1;
    finish_name(w);
    return 0;
}

static int step(struct walk *w)
{
    if (w->levels[w->depth - 1].names.len == 0)
        return leave_level(w);
    const char *name = name_in_hand(w);
    struct stat st;
    if (fstatat(w->from_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISDIR(st.st_mode)) {
        if (count(w->r, &st) < 0 || mkdirat(w->to_fd, name, 0700) < 0 || move_to(w, name, &st) < 0)
            return -1;
        return add_level(w, &st);
    }
    if (copy_leaf(w, name, &st) < 0)
        return -1;
    finish_name(w);
    return 0;
}

static void walk_drop(struct walk *w)
{
    fd_drop(&w->from_fd);
    fd_drop(&w->to_fd);
    fd_drop(&w->links_fd);
    while (w->depth)
        buf_free(&w->levels[--w->depth].names);
    free(w->levels);
}

int replica_make(struct replica *r, int from_fd, int to_fd)
{
    __attribute__((cleanup(walk_drop))) struct walk w = {
        .r = r,
        .from_fd = dir_open(from_fd, "."),
        .to_fd = dir_open(to_fd, "."),
        .links_fd = dir_make_path(to_fd, LINKS, 0700),
        .may_share = true,
    };
    struct stat top;
    if (w.from_fd < 0 || w.to_fd < 0 || w.links_fd < 0 || fstat(w.from_fd, &top) < 0 ||
        add_level(&w, &top) < 0)
        return -1;
    while (w.depth > 1 || w.levels[0].names.len)
        if (step(&w) < 0)
            return -1;
    return dir_remove_tree(w.to_fd, LINKS);
}
