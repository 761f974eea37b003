/* The WATCH operation, over inotify. */
#include "guest/file_call.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Of the names of tree/replace.h. */
#define DRAFT_PREFIX ".hutch-"

static const uint32_t EVENTS = IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_ATTRIB | IN_DELETE |
                               IN_MOVED_FROM | IN_DELETE_SELF | IN_MOVE_SELF | IN_EXCL_UNLINK |
                               IN_ONLYDIR;

struct watched {
    int id;
    char *prefix; /* relative to the root, with a final slash; empty for the root itself */
};

struct watcher {
    struct file_call *call;
    char root[PATH_MAX];
    bool recursive, details;
    uint32_t replacing; /* the cookie of the last move of a file that a WRITE had prepared */
    int inotify_fd;
    int root_id;
    struct watched *dirs; /* sorted by id, which the kernel counts up */
    size_t count;
};

static int send_change(struct watcher *w, enum guest_change change, const char *name,
                       struct slice entry, struct err *e)
{
    AUTO_BUF struct buf message = {.max = FRAME_MAX_DATA};
    msg_put_u64(&message, GF_CHANGE, change);
    msg_put_str(&message, GF_NAME, name);
    buf_append(&message, entry.ptr, entry.len);
    return file_call_send(w->call, FRAME_DATA, buf_slice(&message), e);
}

static int report(struct watcher *w, enum guest_change change, const char *name, bool is_new,
                  struct err *e)
{
    AUTO_BUF struct buf entry = {.max = FRAME_MAX_DATA / 2};
    AUTO_FREE char *path = mem_format("%s/%s", w->root, name);
    struct stat st;
    bool is_there = w->details && change != GUEST_REMOVED && change != GUEST_MOVED_AWAY &&
                    lstat(path, &st) == 0;
    if (is_there) {
        file_call_describe(&entry, &st, AT_FDCWD, path);
        file_call_add_details(w->call, &entry, &st, path);
    }
    if (send_change(w, change, name, buf_slice(&entry), e) < 0)
        return -1;
    /* A file that gets its name once it is whole causes no other event. */
    if (is_there && is_new && S_ISREG(st.st_mode) && st.st_size)
        return send_change(w, GUEST_MODIFIED, name, buf_slice(&entry), e);
    return 0;
}

static int by_id(const void *a, const void *b)
{
    return ((const struct watched *)a)->id - ((const struct watched *)b)->id;
}

static struct watched *find(const struct watcher *w, int id)
{
    struct watched key = {.id = id};
    return w->count ? bsearch(&key, w->dirs, w->count, sizeof key, by_id) : NULL;
}

static void remember(struct watcher *w, int id, const char *prefix)
{
    struct watched *dir = find(w, id);
    if (dir) {
        free(dir->prefix);
    } else {
        w->dirs = mem_resize(w->dirs, w->count + 1, sizeof *w->dirs);
        dir = &w->dirs[w->count++];
    }
    *dir = (struct watched){id, mem_strdup(prefix)};
}

static void forget_tree(struct watcher *w, const char *prefix)
{
    size_t kept = 0;
    for (size_t i = 0; i < w->count; i++) {
        if (text_starts_with(w->dirs[i].prefix, prefix)) {
            inotify_rm_watch(w->inotify_fd, w->dirs[i].id);
            free(w->dirs[i].prefix);
        } else {
            w->dirs[kept++] = w->dirs[i];
        }
    }
    w->count = kept;
}

static int explain_failure(const char *path, struct err *e)
{
    if (errno != ENOSPC && errno != EMFILE)
        return err_file(e, "cannot watch %s", path);
    err_set(e, &ERR_LIMIT, "cannot watch %s: the host's inotify limit is reached", path);
    return err_remedy(e, "Watch fewer directories, or raise the fs.inotify limits on the host.");
}

static bool is_directory(DIR *listing, const char *name)
{
    struct stat st;
    return fstatat(dirfd(listing), name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode);
}

/* Watches first and lists afterwards, so a new name may be reported twice but never missed. */
// NOLINTNEXTLINE(misc-no-recursion): a path longer than PATH_MAX cannot be watched
static int watch_tree(struct watcher *w, const char *prefix, bool is_new, struct err *e)
{
    AUTO_FREE char *path = mem_format("%s/%s", w->root, prefix);
    if (*prefix)
        path[strlen(path) - 1] = '\0'; /* a final slash would follow a link */
    int id = inotify_add_watch(w->inotify_fd, path, EVENTS | IN_DONT_FOLLOW);
    if (id < 0) /* a directory below the root may have gone, or be private */
        return *prefix && errno != ENOSPC ? 0 : explain_failure(path, e);
    remember(w, id, prefix);
    AUTO_DIR DIR *listing = w->recursive ? opendir(path) : NULL;
    for (const char *child; listing && (child = dir_next(listing));) {
        AUTO_FREE char *name = mem_format("%s%s", prefix, child);
        if (is_new && report(w, GUEST_CREATED, name, true, e) < 0)
            return -1;
        AUTO_FREE char *below = mem_format("%s/", name);
        if (is_directory(listing, child) && watch_tree(w, below, is_new, e) < 0)
            return -1;
    }
    return 0;
}

/* Whether it is about a file that a WRITE has not given its name yet. The kernel calls one that has
 * none at all #INODE. */
static bool is_draft(const struct watcher *w, const struct inotify_event *event, const char *name)
{
    if (event->name[0] != '#')
        return !(event->mask & IN_ISDIR) && text_starts_with(event->name, DRAFT_PREFIX);
    AUTO_FREE char *path = mem_format("%s/%s", w->root, name);
    return event->mask & (IN_MODIFY | IN_ATTRIB) && lstat(path, &(struct stat){0}) < 0;
}

static enum guest_change change_of(const struct watcher *w, const struct inotify_event *event)
{
    if (event->cookie && event->cookie == w->replacing)
        return GUEST_MODIFIED;
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return GUEST_CREATED;
    if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        return w->details && event->mask & IN_MOVED_FROM ? GUEST_MOVED_AWAY : GUEST_REMOVED;
    return w->details && !(event->mask & IN_MODIFY) ? GUEST_TOUCHED : GUEST_MODIFIED;
}

static int take_event(struct watcher *w, const struct inotify_event *event, struct err *e)
{
    if (event->mask & IN_Q_OVERFLOW)
        return watch_tree(w, "", false, e) < 0 ? -1 : report(w, GUEST_OVERFLOWED, "", false, e);
    const struct watched *dir = find(w, event->wd);
    if (!dir || !event->len)
        return 0;
    AUTO_FREE char *name = mem_format("%s%s", dir->prefix, event->name);
    if (w->details && is_draft(w, event, name)) {
        w->replacing = event->cookie;
        return 0;
    }
    enum guest_change change = change_of(w, event);
    if (report(w, change, name, event->mask & IN_CREATE, e) < 0)
        return -1;
    if (!w->recursive || !(event->mask & IN_ISDIR))
        return 0;
    AUTO_FREE char *prefix = mem_format("%s/", name);
    if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        forget_tree(w, prefix);
    return change == GUEST_CREATED ? watch_tree(w, prefix, true, e) : 0;
}

static int relay_events(struct watcher *w, struct err *e)
{
    for (;;) {
        _Alignas(struct inotify_event) char events[16 * 1024];
        ssize_t len = TEMP_FAILURE_RETRY(read(w->inotify_fd, events, sizeof events));
        if (len <= 0)
            return err_file(e, "cannot watch %s", w->call->path);
        for (size_t at = 0; at < (size_t)len;) {
            const struct inotify_event *event = (const void *)(events + at);
            if (event->wd == w->root_id && event->mask & (IN_IGNORED | IN_MOVE_SELF))
                return 0;
            if (take_event(w, event, e) < 0)
                return -1;
            at += sizeof *event + event->len;
        }
    }
}

static void watcher_free(struct watcher *w)
{
    fd_drop(&w->inotify_fd);
    while (w->count)
        free(w->dirs[--w->count].prefix);
    free(w->dirs);
}

int file_op_watch(struct file_call *call, struct err *e)
{
    __attribute__((cleanup(watcher_free))) struct watcher w = {
        .call = call,
        .recursive = msg_get_u64(call->request, GF_RECURSIVE, 0) != 0,
        .details = msg_get_u64(call->request, GF_DETAILS, 0) != 0,
        .inotify_fd = inotify_init1(IN_CLOEXEC),
    };
    /* The kernel reports a directory's removal only when nobody is in it any more. */
    if (w.inotify_fd < 0 || !realpath(call->path, w.root) || chdir("/") < 0)
        return explain_failure(call->path, e);
    if (watch_tree(&w, "", false, e) < 0 || file_call_send(call, FRAME_REPLY, slice_str(""), e) < 0)
        return -1;
    w.root_id = w.dirs[0].id;
    return relay_events(&w, e);
}
