/* CHANGES. Contents are compared, never times: a rename or `touch -r` would fool those. */
#include "guest/project.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "tree/beneath.h"
#include "tree/pack.h"
#include "tree/project/archive.h"
#include "tree/project/gitignore.h"
#include "tree/project/manifest.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FILE = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

struct search {
    struct manifest manifest;
    bool *seen; /* for each of its entries */
    bool unlock;
    struct gitignore ignore;
    struct archive archive;
    struct buf summary;
    uint64_t count, room; /* for contents, in bytes */
    struct digest sum;    /* of all the differences, in any order */
    int64_t last_sign;
};

static int send_data(void *call, struct slice bytes, struct err *e)
{
    return file_call_send(call, FRAME_DATA, bytes, e);
}

static int add_to_digest(void *digester, struct slice bytes, struct err *e)
{
    (void)e;
    digester_add(digester, bytes);
    return 0;
}

static int show_life(struct search *s, struct err *e)
{
    if (clock_steady_ms() - s->last_sign < SECONDS(1))
        return 0;
    s->last_sign = clock_steady_ms();
    return archive_put_bytes(&s->archive, CHANGES_BUSY, slice_str(""), e) < 0
               ? -1
               : archive_flush(&s->archive, e);
}

static void add_to_sum(struct search *s, const char *path, uint8_t kind, struct digest content)
{
    struct digester d = digester_new();
    digester_add(&d, slice_of(&kind, 1));
    digester_add(&d, slice_of(content.bytes, DIGEST_SIZE));
    digester_add(&d, slice_str(path));
    struct digest one = digester_finish(&d);
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        s->sum.bytes[i] ^= one.bytes[i];
}

static int report(struct search *s, enum summary_field what, const char *path)
{
    msg_put_str(&s->summary, what, path);
    add_to_sum(s, path, what == SUMMARY_REMOVED ? ENTRY_ABSENT : ENTRY_WITHHELD,
               (struct digest){0});
    s->count++;
    return 0;
}

/* 1, 0, or -1. */
static int has_content(struct search *s, int fd, const struct manifest_entry *old, struct err *e)
{
    static uint8_t piece[ARCHIVE_PIECE];
    struct digester d = digester_new();
    ssize_t n = 1;
    for (uint64_t at = 0; at < old->size && (n = read(fd, piece, sizeof piece)) > 0;
         at += (size_t)n) {
        digester_add(&d, slice_of(piece, (size_t)n));
        if (show_life(s, e) < 0)
            return -1;
    }
    struct digest now = digester_finish(&d);
    return n > 0 && digest_equals(&now, &old->digest);
}

static int compare_link(struct search *s, int dir_fd, const char *name, const char *path,
                        const struct manifest_entry *old, struct err *e)
{
    char target[PATH_MAX] = "";
    if (readlinkat(dir_fd, name, target, sizeof target - 1) < 0)
        return report(s, SUMMARY_UNREADABLE, path);
    const struct manifest_entry now = {.kind = ENTRY_LINK, .digest = digest_of(slice_str(target))};
    if (entry_is_same(&now, old))
        return 0;
    s->count++;
    add_to_sum(s, path, ENTRY_LINK, now.digest);
    AUTO_FREE char *member = mem_format(CHANGES_FILES "%s", path);
    return archive_put_link(&s->archive, member, target, &(struct stat){.st_mode = 0777}, e);
}

static int compare_file(struct search *s, int dir_fd, const char *name, const char *path,
                        const struct manifest_entry *old, struct err *e)
{
    if (s->unlock)
        pack_unlock(dir_fd, name);
    AUTO_FD int fd = openat(dir_fd, name, OPEN_FILE);
    struct stat st;
    if (fd < 0 && errno == ENOENT)
        return old ? report(s, SUMMARY_REMOVED, path) : 0;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
        return report(s, SUMMARY_UNREADABLE, path);
    enum entry_kind kind = entry_kind_of(st.st_mode);
    int same = old && old->kind == kind && old->size == (uint64_t)st.st_size
                   ? has_content(s, fd, old, e)
                   : 0;
    if (same != 0)
        return same < 0 ? -1 : 0;
    /* One huge sparse file must not cost the user all the others. */
    if ((uint64_t)st.st_size > s->room)
        return report(s, SUMMARY_UNREADABLE, path);
    s->room -= (uint64_t)st.st_size;
    AUTO_FREE char *member = mem_format(CHANGES_FILES "%s", path);
    struct digester d = digester_new();
    if (archive_put_file(&s->archive, member, fd, &st, add_to_digest, &d, e) < 0)
        return -1;
    s->count++;
    add_to_sum(s, path, kind, digester_finish(&d));
    return 0;
}

static int compare(struct search *s, int dir_fd, const char *name, const char *path, mode_t mode,
                   const struct manifest_entry *old, struct err *e)
{
    if (old)
        s->seen[old - s->manifest.entries] = true;
    if (entry_kind_of(mode) == ENTRY_ABSENT)
        return old ? report(s, SUMMARY_REMOVED, path) : 0;
    return (S_ISLNK(mode) ? compare_link : compare_file)(s, dir_fd, name, path, old, e);
}

static int walk(struct search *s, int parent_fd, const char *name, const char *path, struct err *e);

// NOLINTNEXTLINE(misc-no-recursion): a clean path is of bounded depth
static int visit(struct search *s, int dir_fd, const char *name, const char *path, struct err *e)
{
    const struct manifest_entry *old = manifest_find(&s->manifest, path);
    struct stat st;
    if (project_name_is_git(slice_str(name)) ||
        (old && (old->kind == ENTRY_IGNORED || old->kind == ENTRY_WITHHELD)))
        return 0;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || old ? 0 : report(s, SUMMARY_UNREADABLE, path);
    bool is_directory = S_ISDIR(st.st_mode);
    if (entry_has_content(old) && !is_directory)
        return compare(s, dir_fd, name, path, st.st_mode, old, e);
    if (gitignore_matches(&s->ignore, path, is_directory))
        return 0;
    if (!project_path_is_clean(path))
        return report(s, SUMMARY_UNREADABLE, path);
    return is_directory ? walk(s, dir_fd, name, path, e)
                        : compare(s, dir_fd, name, path, st.st_mode, NULL, e);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static int walk(struct search *s, int parent_fd, const char *name, const char *path, struct err *e)
{
    if (s->unlock)
        pack_unlock(parent_fd, name);
    AUTO_FD int fd = dir_open(parent_fd, name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return errno == ENOENT ? 0 : report(s, SUMMARY_UNREADABLE, path);
    int dir_fd = fd_take(&fd), status = 0;
    size_t base_len = *path ? strlen(path) + 1 : 0;
    struct gitignore_scope outer = s->ignore.scope;
    const struct manifest_entry *old = manifest_find(&s->manifest, path);
    if (old && old->kind == ENTRY_REPOSITORY)
        gitignore_restart(&s->ignore, base_len, slice_str(s->manifest.user_rules));
    gitignore_add_file(&s->ignore, base_len, dir_fd);
    for (const char *child; status == 0 && (child = dir_next(listing));) {
        AUTO_FREE char *child_path = mem_format("%s%s%s", path, *path ? "/" : "", child);
        status = show_life(s, e) < 0 ? -1 : visit(s, dir_fd, child, child_path, e);
    }
    gitignore_leave(&s->ignore, outer);
    return status;
}

/* It is gone, or it lies in an ignored directory: no rule takes a file out of the baseline. */
static int look_for(struct search *s, int root_fd, const struct manifest_entry *old, struct err *e)
{
    const char *slash = strrchr(old->path, '/'), *name = slash ? slash + 1 : old->path;
    struct err why;
    AUTO_FD int dir_fd = beneath_open(
        root_fd, slice_of(old->path, slash ? (size_t)(slash - old->path) : 0), NULL, &why);
    struct stat st;
    if (dir_fd >= 0 && fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
        return compare(s, dir_fd, name, old->path, st.st_mode, old, e);
    if (dir_fd >= 0)
        err_file(&why, "%s", name);
    bool gone = why.kind == &ERR_NOT_FOUND || why.kind == &ERR_NOT_FILE || why.kind == &ERR_ESCAPE;
    return report(s, gone ? SUMMARY_REMOVED : SUMMARY_UNREADABLE, old->path);
}

static int receive_manifest(struct file_call *call, struct manifest *out, struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MANIFEST_MAX_SIZE};
    struct slice data;
    int status;
    while ((status = file_call_receive(call, &data, e)) > 0)
        buf_append(&bytes, data.ptr, data.len);
    return status < 0 ? -1 : manifest_parse(buf_slice(&bytes), out, e);
}

static int search(struct search *s, struct file_call *call, struct err *e)
{
    if (receive_manifest(call, &s->manifest, e) < 0)
        return -1;
    s->seen = mem_zalloc(s->manifest.count + 1);
    gitignore_add(&s->ignore, 0, slice_str(s->manifest.user_rules));
    gitignore_add(&s->ignore, 0, slice_str(s->manifest.rules));
    if (s->unlock)
        pack_unlock(AT_FDCWD, call->path);
    AUTO_FD int root_fd = dir_open(AT_FDCWD, call->path);
    if (root_fd < 0)
        return err_file(e, "cannot read the directory %s", call->path);
    if (walk(s, root_fd, ".", "", e) < 0)
        return -1;
    for (size_t i = 0; i < s->manifest.count; i++)
        if (!s->seen[i] && entry_has_content(&s->manifest.entries[i]) &&
            (show_life(s, e) < 0 || look_for(s, root_fd, &s->manifest.entries[i], e) < 0))
            return -1;
    struct git_id tip = {0};
    if (s->manifest.returns_commits &&
        project_send_commits(&s->manifest, root_fd, &s->archive, &s->summary, &tip, e) < 0)
        return -1;
    add_to_sum(s, tip.hex, ENTRY_OBJECT, (struct digest){0});
    msg_put_str(&s->summary, SUMMARY_DIGEST, digest_hex(&s->sum).text);
    if (s->summary.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "too many files are unreadable to list them");
    msg_put_u64(&call->result, GF_SIZE, s->count);
    msg_put_u64(&call->result, GF_COMMITS, tip.hex[0] != 0);
    msg_put_str(&call->result, GF_DIGEST, digest_hex(&s->sum).text);
    if (archive_put_bytes(&s->archive, CHANGES_SUMMARY, buf_slice(&s->summary), e) < 0)
        return -1;
    return archive_finish(&s->archive, e);
}

int file_op_changes(struct file_call *call, struct err *e)
{
    struct search s = {
        .unlock = msg_get_u64(call->request, GF_UNLOCK, 0),
        .room = msg_get_u64(call->request, GF_LIMIT, UINT64_MAX),
        .archive = {.send = send_data, .context = call},
        .summary.max = MANIFEST_MAX_SIZE,
        .last_sign = clock_steady_ms(),
    };
    int status = search(&s, call, e);
    manifest_free(&s.manifest);
    free(s.seen);
    gitignore_free(&s.ignore);
    archive_free(&s.archive);
    buf_free(&s.summary);
    return status;
}
