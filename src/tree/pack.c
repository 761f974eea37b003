#include "tree/pack.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "tree/beneath.h"
#include "wire/tar.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Directories below this depth are closed while a child is packed, and reopened afterwards. */
enum { OPEN_LEVELS = 12 };

struct level {
    DIR *listing;
    long position;
    size_t path_len; /* with the final slash */
};

struct pack {
    int root_fd;
    struct level *levels;
    size_t depth, capacity;
    struct buf path;    /* of the current entry */
    struct buf pending; /* headers and padding that the caller has yet to get */
    int file_fd;        /* -1 while `unread` is made up with zeros */
    uint64_t file_size, unread;
    uint64_t entries;
    bool unlocking, ended;
};

static int fail(struct pack *p, struct err *e)
{
    return err_file(e, "cannot read %s", p->path.len ? buf_str(&p->path) : "the directory");
}

/* An entry that has gone, or turned into something else since it was listed, is left out. */
static int skip_or_fail(struct pack *p, struct err *e)
{
    bool gone = errno == ENOENT || errno == ELOOP || errno == ENXIO || errno == ESTALE;
    return gone ? 0 : fail(p, e);
}

static int path_too_long(struct pack *p, struct err *e)
{
    err_set(e, &ERR_TOO_LARGE, "a path is longer than %d bytes: %s", TAR_MAX_PATH,
            buf_str(&p->path));
    return err_remedy(e, "Shorten the path, or copy from a directory further down.");
}

static int put_entry(struct pack *p, enum tar_type type, const struct stat *st, const char *link,
                     struct err *e)
{
    struct tar_entry entry = {
        .type = type,
        .path = buf_str(&p->path),
        .link = link,
        .mode = st->st_mode & 0777,
        .size = type == TAR_FILE ? (uint64_t)st->st_size : 0,
        .mtime = st->st_mtim,
    };
    if (!tar_put_header(&p->pending, &entry))
        return path_too_long(p, e);
    p->entries++;
    return 0;
}

static void descend(struct pack *p, DIR *listing)
{
    if (p->depth > OPEN_LEVELS) {
        struct level *parent = &p->levels[p->depth - 1];
        parent->position = telldir(parent->listing);
        dir_drop(&parent->listing);
    }
    if (p->depth == p->capacity) {
        p->capacity = max_u64(p->capacity * 2, 16);
        p->levels = mem_resize(p->levels, p->capacity, sizeof *p->levels);
    }
    p->levels[p->depth++] = (struct level){.listing = listing, .path_len = p->path.len};
}

static int pack_directory(struct pack *p, int *fd, const struct stat *st, struct err *e)
{
    if (!buf_append(&p->path, "/", 1))
        return path_too_long(p, e);
    if (put_entry(p, TAR_DIRECTORY, st, NULL, e) < 0)
        return -1;
    DIR *listing = fdopendir(*fd);
    if (!listing)
        return fail(p, e);
    fd_take(fd);
    descend(p, listing);
    return 0;
}

static int pack_symlink(struct pack *p, int dir_fd, const char *name, const struct stat *st,
                        struct err *e)
{
    char target[TAR_MAX_PATH + 2];
    ssize_t len = readlinkat(dir_fd, name, target, sizeof target - 1);
    if (len < 0)
        return errno == EINVAL ? 0 : skip_or_fail(p, e);
    target[len] = '\0';
    return put_entry(p, TAR_SYMLINK, st, target, e);
}

static int pack_name(struct pack *p, int dir_fd, const char *name, struct err *e)
{
    if (!buf_append(&p->path, name, strlen(name)))
        return path_too_long(p, e);
    /* Looking first keeps devices from being opened. What counts is the descriptor, below. */
    struct stat st;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return skip_or_fail(p, e);
    if (S_ISLNK(st.st_mode))
        return pack_symlink(p, dir_fd, name, &st, e);
    if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
        return 0;
    if (p->unlocking)
        pack_unlock(dir_fd, name);
    AUTO_FD int fd =
        openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0)
        return skip_or_fail(p, e);
    if (S_ISDIR(st.st_mode))
        return pack_directory(p, &fd, &st, e);
    if (!S_ISREG(st.st_mode))
        return 0;
    if (put_entry(p, TAR_FILE, &st, NULL, e) < 0)
        return -1;
    p->file_size = p->unread = (uint64_t)st.st_size;
    if (p->unread)
        p->file_fd = fd_take(&fd);
    return 0;
}

/* Leaves the listing NULL if the directory has gone meanwhile. */
static int reopen(struct pack *p, struct level *level, struct err *e)
{
    struct err why;
    AUTO_FD int fd = beneath_open(p->root_fd, slice_of(p->path.data, p->path.len - 1), NULL, &why);
    if (fd < 0) {
        if (why.kind == &ERR_NOT_FOUND || why.kind == &ERR_NOT_FILE || why.kind == &ERR_ESCAPE)
            return 0;
        *e = why;
        return -1;
    }
    level->listing = dir_list(fd);
    if (!level->listing)
        return skip_or_fail(p, e);
    seekdir(level->listing, level->position);
    return 0;
}

/* Looks at one more name, or leaves a directory that has none left. */
static int advance(struct pack *p, struct err *e)
{
    if (p->depth == 0) {
        DIR *root = dir_list(p->root_fd);
        if (!root)
            return fail(p, e);
        descend(p, root);
    }
    struct level *level = &p->levels[p->depth - 1];
    p->path.len = level->path_len;
    if (!level->listing && reopen(p, level, e) < 0)
        return -1;
    errno = 0;
    const char *name = level->listing ? dir_next(level->listing) : NULL;
    if (name)
        return pack_name(p, dirfd(level->listing), name, e);
    if (errno && skip_or_fail(p, e) < 0)
        return -1;
    dir_drop(&level->listing);
    if (--p->depth == 0)
        p->ended = tar_put_end(&p->pending);
    return 0;
}

/* The header has promised a size, so exactly that much is delivered whatever the file does. */
static ssize_t read_content(struct pack *p, uint8_t *out, size_t size, struct err *e)
{
    size = min_u64(size, p->unread);
    ssize_t n = p->file_fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(p->file_fd, out, size));
    if (n < 0)
        return fail(p, e);
    if (n == 0) {
        fd_drop(&p->file_fd);
        memset(out, 0, size);
        n = (ssize_t)size;
    }
    p->unread -= (uint64_t)n;
    if (p->unread == 0) {
        fd_drop(&p->file_fd);
        tar_put_padding(&p->pending, p->file_size);
    }
    return n;
}

static ssize_t read_pending(struct pack *p, uint8_t *out, size_t size)
{
    size = min_u64(size, p->pending.len);
    memcpy(out, p->pending.data, size);
    buf_consume(&p->pending, size);
    return (ssize_t)size;
}

struct pack *pack_new(int dir_fd)
{
    struct pack *p = mem_zalloc(sizeof *p);
    p->root_fd = dir_fd;
    p->file_fd = -1;
    p->path.max = TAR_MAX_PATH;
    p->pending.max = TAR_MAX_HEADER;
    return p;
}

void pack_set_unlocking(struct pack *p)
{
    p->unlocking = true;
}

void pack_unlock(int dir_fd, const char *name)
{
    struct stat st;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_uid != geteuid())
        return;
    mode_t needed = S_ISDIR(st.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((st.st_mode & needed) != needed)
        (void)!fchmodat(dir_fd, name, (st.st_mode & 07777) | needed, AT_SYMLINK_NOFOLLOW);
}

int pack_read(struct pack *p, uint8_t *out, size_t size, size_t *len, struct err *e)
{
    assert(size > 0);
    size_t filled = 0;
    while (filled < size && (p->pending.len || !p->ended)) {
        ssize_t n = p->pending.len ? read_pending(p, out + filled, size - filled)
                    : p->unread    ? read_content(p, out + filled, size - filled, e)
                                   : advance(p, e);
        if (n < 0)
            return -1;
        filled += (size_t)n;
    }
    *len = filled;
    return 0;
}

uint64_t pack_entries(const struct pack *p)
{
    return p->entries;
}

void pack_free(struct pack *p)
{
    if (!p)
        return;
    while (p->depth)
        dir_drop(&p->levels[--p->depth].listing);
    free(p->levels);
    fd_drop(&p->file_fd);
    buf_free(&p->path);
    buf_free(&p->pending);
    free(p);
}
