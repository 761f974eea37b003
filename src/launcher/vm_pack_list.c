/* Choosing what stays off a disk. A microVM's root can read all the rest, whatever the modes say.
 */
#include "launcher/vm_pack.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/vm_cache.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEPTH = 200 };

struct walk {
    const struct pack *pack;
    const struct pack_source *source;
    struct stat top;
    struct buf path; /* within the source: empty, or beginning with a slash */
    struct buf *list;
    uint64_t version;
};

static bool may_read(const struct walk *w, int dir_fd, const char *name, const struct stat *st)
{
    mode_t needed = S_ISDIR(st->st_mode) ? R_OK | X_OK : R_OK;
    if (w->pack->kind == PACK_HOST)
        return (st->st_mode & needed) == needed;
    if (!w->pack->host->privileged)
        return faccessat(dir_fd, name, (int)needed, AT_EACCESS) == 0;
    /* In root's boxes, the user stands for whoever owns the top of a grant. */
    unsigned shift = st->st_uid == w->top.st_uid ? 6 : st->st_gid == w->top.st_gid ? 3 : 0;
    return (st->st_mode >> shift & needed) == needed;
}

static bool is_hidden(struct walk *w)
{
    const char *path = buf_str(&w->path) + 1;
    struct slice rest = w->source->hidden;
    for (struct slice hidden; msg_next(&rest, LF_HIDDEN, &hidden);)
        if (slice_equals(hidden, path))
            return true;
    return false;
}

static bool is_mount(int dir_fd, const char *name)
{
    struct statx more;
    return statx(dir_fd, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &more) < 0 ||
           (more.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool is_later_source(struct walk *w)
{
    AUTO_FREE char *place = mem_format("%s%s", w->source->place, buf_str(&w->path));
    for (const struct pack_source *other = w->source + 1; other < w->pack->sources + w->pack->count;
         other++)
        if (strcmp(other->place, place) == 0)
            return true;
    return false;
}

/* A pattern is one line, which must not end in a backslash, and has no way to spell a line feed. */
static void exclude(struct walk *w, struct slice path, const char *ending)
{
    if (!w->list)
        return;
    AUTO_FREE char *whole =
        mem_format("%s%s%.*s", w->source->place + 1, path.len && *path.ptr == '/' ? "" : "/",
                   (int)path.len, (const char *)path.ptr);
    for (const char *next = whole; *next; next++) {
        if (*next == '\n' || *next == '\\')
            buf_printf(w->list, "%s", *next == '\n' ? "?" : "[\\\\]");
        else
            buf_printf(w->list, "%s%c", *next == '/' ? "" : "\\", *next);
    }
    buf_printf(w->list, "%s\n", ending);
}

static void note_version(struct walk *w, const struct stat *st)
{
    w->version = vm_hash_version(vm_hash(w->version, buf_slice(&w->path)), st);
}

/* Returns whether it is a directory whose entries are packed too. */
static bool judge(struct walk *w, int dir_fd, const char *name)
{
    struct stat st;
    bool exists = fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) == 0;
    bool is_covered = exists && is_mount(dir_fd, name);
    if (is_hidden(w) || (is_covered && is_later_source(w)))
        return false;
    bool has_content = exists && (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && !is_covered));
    if (has_content ? !may_read(w, dir_fd, name, &st) : !exists || !S_ISLNK(st.st_mode)) {
        exclude(w, buf_slice(&w->path), "");
        return false;
    }
    note_version(w, &st);
    if (is_covered) {
        exclude(w, buf_slice(&w->path), "/*");
        exclude(w, buf_slice(&w->path), "/.*");
    }
    return S_ISDIR(st.st_mode) && !is_covered;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int add_entries(struct walk *w, int parent_fd, const char *dir_name, int depth)
{
    AUTO_FD int fd = dir_open(parent_fd, dir_name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    if (!listing)
        return errno == ENOENT ? 0 : -1;
    fd_drop(&fd);
    int dir_fd = dirfd(listing);
    size_t length = w->path.len;
    for (const char *name; (name = dir_next(listing)); w->path.len = length) {
        errno = ENAMETOOLONG;
        if (depth == MAX_DEPTH || !buf_printf(&w->path, "/%s", name))
            return -1;
        if (judge(w, dir_fd, name) && add_entries(w, dir_fd, name, depth + 1) < 0)
            return -1;
    }
    return 0;
}

int vm_pack_list(const struct pack *pack, const struct pack_source *source, int top_fd,
                 struct buf *list, uint64_t *version, struct err *e)
{
    struct walk w = {pack, source, .path.max = PATH_MAX - GRANT_TARGET_SIZE - 32, .list = list,
                     .version = vm_hash(*version, slice_str(source->place))};
    int status = fstat(top_fd, &w.top);
    note_version(&w, &w.top);
    /* Whether or not they are there yet. */
    for (struct slice rest = source->hidden, hidden; msg_next(&rest, LF_HIDDEN, &hidden);)
        exclude(&w, hidden, "");
    if (status == 0 && S_ISDIR(w.top.st_mode))
        status = add_entries(&w, top_fd, ".", 0);
    if (status < 0)
        err_file(e, "cannot put %s%.200s on a microVM's disk",
                 source->path ? source->path : source->grant->path, buf_str(&w.path));
    else if (list && list->overflowed)
        status = err_set(e, &ERR_TOO_LARGE, "there are too many files in %s", pack->what);
    buf_free(&w.path);
    *version = w.version;
    return status;
}
