#include "image/draft.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/random.h"
#include "base/text.h"
#include "image/link.h"
#include "image/traits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DRAFT_PREFIX "draft-"

static void invent_name(char name[32])
{
    char random[17];
    random_hex(random, sizeof random);
    snprintf(name, 32, DRAFT_PREFIX "%s", random);
}

bool tree_exists(const struct store *store, const struct digest *tree)
{
    struct stat st;
    return fstatat(store->trees_fd, tree->hex, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): no tree is deeper than PLACE_MAX_DEPTH
static uint64_t add_sizes(int dir_fd, const char *name, json_t *seen)
{
    struct stat st;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (S_ISREG(st.st_mode) && st.st_nlink > 1) {
        char key[20];
        snprintf(key, sizeof key, "%jx", (uintmax_t)st.st_ino);
        if (json_object_get(seen, key))
            return 0;
        json_object_set_new(seen, key, json_true());
    }
    if (!S_ISDIR(st.st_mode))
        return S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0;
    uint64_t bytes = 0;
    AUTO_FD int fd = dir_open(dir_fd, name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *child; listing && (child = dir_next(listing));)
        bytes += add_sizes(fd, child, seen);
    return bytes;
}

uint64_t tree_size(const struct store *store, const struct digest *tree)
{
    AUTO_JSON json_t *seen = json_object();
    return add_sizes(store->trees_fd, tree->hex, seen);
}

int tree_remove(const struct store *store, const char *name)
{
    char doomed[32];
    invent_name(doomed);
    if (renameat(store->trees_fd, name, store->trees_fd, doomed) < 0 || fsync(store->trees_fd) < 0)
        return -1;
    return dir_remove_tree(store->trees_fd, doomed);
}

static void copy_xattr(void *fd, const char *name, struct slice value)
{
    fsetxattr(*(int *)fd, name, value.ptr, value.len, 0);
}

static int copy_traits(int from_fd, int to_fd, enum image_ids ids)
{
    struct stat st;
    if (fstat(from_fd, &st) < 0 || traits_apply(to_fd, NULL, &st, ids) < 0)
        return -1;
    traits_visit_xattrs(from_fd, copy_xattr, &to_fd);
    return 0;
}

/* For a regular file that has as many links as the disk allows. */
static int copy_file(int from_dir, int to_dir, const char *name, enum image_ids ids)
{
    AUTO_FD int from = openat(from_dir, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FD int to = openat(to_dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t n = from < 0 || to < 0 ? -1 : 1;
    while (n > 0)
        n = copy_file_range(from, NULL, to, NULL, 1 << 24, 0);
    return n < 0 ? -1 : copy_traits(from, to, ids);
}

// NOLINTNEXTLINE(misc-no-recursion): no tree is deeper than PLACE_MAX_DEPTH
static int link_contents(const struct store *store, int from_fd, int to_fd, struct err *e)
{
    static uint64_t directories;
    if (link_progress("linking files", ++directories, 0, e) < 0 ||
        store_check_room(store, 0, e) < 0)
        return -1;
    AUTO_DIR DIR *listing = dir_list(from_fd);
    if (!listing)
        return store_error(e, "list an image's files");
    for (const char *name; (errno = 0, name = dir_next(listing));) {
        if (linkat(from_fd, name, to_fd, name, 0) == 0)
            continue;
        int refusal = errno;
        struct stat st;
        if (fstatat(from_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return store_error(e, "look at %s", name);
        if (S_ISDIR(st.st_mode)) {
            AUTO_FD int from = dir_open(from_fd, name);
            AUTO_FD int to =
                from < 0 || mkdirat(to_fd, name, 0700) < 0 ? -1 : dir_open(to_fd, name);
            if (to < 0)
                return store_error(e, "copy the directory %s", name);
            if (link_contents(store, from, to, e) < 0)
                return -1;
            continue;
        }
        errno = refusal;
        if (errno != EMLINK || !S_ISREG(st.st_mode) ||
            copy_file(from_fd, to_fd, name, store->ids) < 0)
            return store_error(e, "share %s between two images", name);
    }
    if (errno || copy_traits(from_fd, to_fd, store->ids) < 0)
        return store_error(e, "copy a directory of an image");
    return 0;
}

/* A draft is locked by its helper. The lock on their folder covers the moment before that. */
static void sweep(const struct store *store)
{
    AUTO_DIR DIR *listing = dir_list(store->trees_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        if (!text_starts_with(name, DRAFT_PREFIX))
            continue;
        AUTO_FD int fd = dir_open(store->trees_fd, name);
        bool is_orphan = flock(store->trees_fd, LOCK_EX | LOCK_NB) == 0 && fd >= 0 &&
                         flock(fd, LOCK_EX | LOCK_NB) == 0;
        flock(store->trees_fd, LOCK_UN);
        if (is_orphan)
            dir_remove_tree(store->trees_fd, name);
    }
}

int draft_begin(struct draft *d, const struct store *store, const struct digest *from,
                struct err *e)
{
    sweep(store);
    *d = (struct draft){.store = store, .fd = -1};
    invent_name(d->name);
    if (store_lock(store->trees_fd, LOCK_SH, e) < 0)
        return -1;
    struct stat top = {.st_mode = S_IFDIR | 0755, .st_mtim.tv_sec = clock_wall_ms() / 1000};
    if (mkdirat(store->trees_fd, d->name, 0700) < 0 ||
        (d->fd = dir_open(store->trees_fd, d->name)) < 0 || flock(d->fd, LOCK_EX) < 0 ||
        flock(store->trees_fd, LOCK_UN) < 0 || traits_apply(d->fd, NULL, &top, store->ids) < 0)
        return store_error(e, "start to unpack the image");
    if (!from)
        return 0;
    AUTO_FD int from_fd = dir_open(store->trees_fd, from->hex);
    if (from_fd < 0)
        return store_error(e, "open the image beneath");
    return link_contents(store, from_fd, d->fd, e);
}

int draft_keep(struct draft *d, const struct digest *tree, struct err *e)
{
    int trees_fd = d->store->trees_fd;
    if (link_progress("writing to disk", 0, 0, e) < 0)
        return -1;
    /* One call for all files is far quicker than one for each. */
    if (syncfs(d->fd) < 0)
        return store_error(e, "write the image to disk");
    int status = renameat2(trees_fd, d->name, trees_fd, tree->hex, RENAME_NOREPLACE);
    if (status < 0 && errno == EINVAL) /* NFS */
        status = renameat(trees_fd, d->name, trees_fd, tree->hex);
    if ((status < 0 && errno != EEXIST && errno != ENOTEMPTY) || fsync(trees_fd) < 0)
        return store_error(e, "keep the unpacked image");
    draft_drop(d);
    return 0;
}

void draft_drop(struct draft *d)
{
    if (!d->store)
        return;
    dir_remove_tree(d->store->trees_fd, d->name);
    fd_drop(&d->fd);
    d->store = NULL;
}
