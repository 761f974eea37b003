#include "tree/gather.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "tree/gather_find.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 256 * 1024 };

struct walk {
    const struct gather *g;
    size_t skipped;   /* of each path: the named directory and its slash */
    void *many_named; /* a tree of struct inode */
};

struct inode {
    uint64_t identity[2];
    char path[];
};

static int send_message(const struct gather *g, const struct buf *message, int64_t time,
                        struct err *e)
{
    AUTO_BUF struct buf head = {.max = GATHER_MAX_MESSAGE + 4}, tail = {.max = 8};
    buf_append_uint(&head, 4, message->len);
    buf_append(&head, message->data, message->len);
    buf_append_uint(&tail, 8, (uint64_t)time);
    if (g->write(g->context, buf_slice(&head), true, e) < 0)
        return -1;
    return g->write(g->context, buf_slice(&tail), false, e);
}

static int send_mark(const struct gather *g, enum gathered kind, size_t count, struct err *e)
{
    AUTO_BUF struct buf message = {.max = GATHER_MAX_MESSAGE};
    msg_put_u64(&message, GA_KIND, kind);
    msg_put_u64(&message, GA_COUNT, count);
    return send_message(g, &message, 0, e);
}

static int send_entry(const struct gather *g, enum gathered kind, const char *path,
                      const char *link, const struct stat *st, struct err *e)
{
    AUTO_BUF struct buf message = {.max = GATHER_MAX_MESSAGE};
    msg_put_u64(&message, GA_KIND, kind);
    msg_put_str(&message, GA_PATH, path);
    msg_put_str(&message, GA_LINK, link);
    msg_put_u64(&message, GA_MODE, st->st_mode & 07777);
    msg_put_u64(&message, GA_UID, g->keeps_owners ? st->st_uid : 0);
    msg_put_u64(&message, GA_GID, g->keeps_owners ? st->st_gid : 0);
    if (kind == GATHERED_FILE || kind == GATHERED_NAMED_FILE)
        msg_put_u64(&message, GA_SIZE, (uint64_t)st->st_size);
    return send_message(g, &message, st->st_mtime, e);
}

static int changed(const struct gather *g, const char *path, struct err *e)
{
    err_set(e, &ERR_CONFLICT, "%s in %s changed while it was being read", path, g->root_name);
    return err_remedy(e, "Build again, or list it in .dockerignore.");
}

static int send_file(const struct gather *g, enum gathered kind, int fd, const char *path,
                     struct err *e)
{
    struct stat st;
    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
        return changed(g, path, e);
    if (send_entry(g, kind, path, "", &st, e) < 0)
        return -1;
    AUTO_BUF struct buf piece = {.max = PIECE};
    for (uint64_t left = (uint64_t)st.st_size; left; left -= piece.len) {
        buf_consume(&piece, piece.len);
        ssize_t got = fd_read_into(fd, &piece, min_u64(left, PIECE));
        if (got <= 0)
            return got ? err_file(e, "cannot read %s in %s", path, g->root_name)
                       : changed(g, path, e);
        if (g->write(g->context, buf_slice(&piece), true, e) < 0)
            return -1;
    }
    return 0;
}

static int by_identity(const void *a, const void *b)
{
    return memcmp(a, b, sizeof((struct inode *)NULL)->identity);
}

/* The path under which this file was sent before, or NULL. */
static const char *earlier_name(struct walk *w, const struct stat *st, const char *path)
{
    struct inode *inode = mem_zalloc(sizeof *inode + strlen(path) + 1);
    inode->identity[0] = st->st_dev;
    inode->identity[1] = st->st_ino;
    memcpy(inode->path, path, strlen(path) + 1);
    struct inode **known = tsearch(inode, &w->many_named, by_identity);
    if (known && *known == inode)
        return NULL;
    free(inode);
    return known ? (*known)->path : NULL;
}

static int send_leaf(struct walk *w, int dir_fd, const char *path, const struct stat *st,
                     struct err *e)
{
    const struct gather *g = w->g;
    const char *name = basename(path), *within = path + w->skipped;
    if (S_ISLNK(st->st_mode)) {
        char target[PATH_MAX] = "";
        if (readlinkat(dir_fd, name, target, sizeof target - 1) < 0)
            return changed(g, path, e);
        return send_entry(g, GATHERED_SYMLINK, within, target, st, e);
    }
    if (!S_ISREG(st->st_mode))
        return 0;
    const char *earlier = st->st_nlink > 1 ? earlier_name(w, st, within) : NULL;
    if (earlier)
        return send_entry(g, GATHERED_HARD_LINK, within, earlier, st, e);
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return err_file(e, "cannot read %s in %s", path, g->root_name);
    return send_file(g, GATHERED_FILE, fd, within, e);
}

// NOLINTNEXTLINE(misc-no-recursion): GATHER_MAX_DEPTH bounds it
static int send_contents(struct walk *w, int dir_fd, const char *directory, int depth,
                         struct err *e)
{
    const struct gather *g = w->g;
    AUTO_NAMES struct names names = {0};
    if (dir_fd < 0 || names_in_directory(dir_fd, &names) < 0)
        return err_file(e, "cannot list %s in %s", *directory ? directory : ".", g->root_name);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path =
            mem_format("%s%s%s", directory, *directory ? "/" : "", names.items[i]);
        if (depth == GATHER_MAX_DEPTH || strlen(path) >= PATH_MAX) {
            err_set(e, &ERR_TOO_LARGE, "%.200s in %s is too deep", path, g->root_name);
            return err_remedy(e, "Keep to %d levels and %d bytes.", GATHER_MAX_DEPTH, PATH_MAX - 1);
        }
        enum gather_verdict verdict = g->judge(g->rules, path);
        struct stat st;
        if (verdict == GATHER_LEAVE)
            continue;
        if (fstatat(dir_fd, names.items[i], &st, AT_SYMLINK_NOFOLLOW) < 0)
            return err_file(e, "cannot read %s in %s", path, g->root_name);
        bool taken = verdict == GATHER_TAKE;
        if (!S_ISDIR(st.st_mode)) {
            if (taken && send_leaf(w, dir_fd, path, &st, e) < 0)
                return -1;
            continue;
        }
        const char *within = path + w->skipped;
        if (taken && send_entry(g, GATHERED_DIRECTORY, within, "", &st, e) < 0)
            return -1;
        AUTO_FD int fd = dir_open(dir_fd, names.items[i]);
        if (send_contents(w, fd, path, depth + 1, e) < 0 ||
            (taken && send_entry(g, GATHERED_DIRECTORY_END, within, "", &st, e) < 0))
            return -1;
    }
    return 0;
}

static int send_source(const struct gather *g, const char *named, struct err *e)
{
    AUTO_FREE char *path = gather_resolve(g, named);
    if (!path)
        return changed(g, named, e);
    struct stat st;
    AUTO_FD int place = gather_open(g, path, O_PATH, e);
    if (place < 0 || fstat(place, &st) < 0)
        return place < 0 ? -1 : changed(g, named, e);
    if (S_ISREG(st.st_mode)) {
        AUTO_FD int fd = gather_open(g, path, O_RDONLY | O_NONBLOCK, e);
        AUTO_FREE char *name = mem_strdup(named);
        for (char *end = strchr(name, '\0'); end > name && end[-1] == '/';)
            *--end = '\0';
        return fd < 0 ? -1 : send_file(g, GATHERED_NAMED_FILE, fd, basename(name), e);
    }
    if (!S_ISDIR(st.st_mode))
        return 0;
    if (send_entry(g, GATHERED_NAMED_DIRECTORY, "", "", &st, e) < 0)
        return -1;
    struct walk w = {g, *path ? strlen(path) + 1 : 0, NULL};
    int status = send_contents(&w, place, path, 0, e);
    tdestroy(w.many_named, free);
    return status;
}

int gather_run(const struct gather *g, const char *const *patterns, size_t count, struct err *e)
{
    AUTO_NAMES struct names sources = {0};
    for (size_t i = 0; i < count; i++)
        if (gather_find(g, patterns[i], &sources, e) < 0)
            return -1;
    if (send_mark(g, GATHERED_SOURCES, sources.count, e) < 0)
        return -1;
    for (size_t i = 0; i < sources.count; i++)
        if (send_source(g, sources.items[i], e) < 0)
            return -1;
    return send_mark(g, GATHERED_END, 0, e) < 0 ? -1 : (int)min_u64(sources.count, INT_MAX);
}
