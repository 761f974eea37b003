#include "cli/review/swap.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "cli/print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define AUTO_ENDS __attribute__((cleanup(ends_close)))

/* The two directories between which a step moves files. */
struct ends {
    int anchor_fd, parent_fd;
    const char *name;
    struct temporary new, old;
};

static void ends_close(struct ends *ends)
{
    fd_drop(&ends->anchor_fd);
    fd_drop(&ends->parent_fd);
}

static struct ends ends_open(int root_fd, const struct journal *journal, const struct step *step)
{
    struct ends ends = {.parent_fd = -1,
                        .name = inside_name(step->path),
                        .new = journal_new_name(journal, step),
                        .old = journal_old_name(journal, step)};
    ends.anchor_fd = inside_open(root_fd, step->path, step->anchor_len);
    if (ends.anchor_fd >= 0)
        ends.parent_fd = inside_open_parent(root_fd, step->path);
    return ends;
}

/* NFS, 9p and some FUSE file systems take no flags. */
static bool lacks_flags(void)
{
    return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP;
}

/* Renames, but never onto a name that exists. */
static int move(int from_fd, const char *from, int to_fd, const char *to)
{
    if (renameat2(from_fd, from, to_fd, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (!lacks_flags())
        return -1;
    struct stat st;
    if (fstatat(to_fd, to, &st, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT ? renameat(from_fd, from, to_fd, to) : -1;
}

static int exchange(const struct ends *at)
{
    return renameat2(at->anchor_fd, at->new.name, at->parent_fd, at->name, RENAME_EXCHANGE);
}

static int changed_meanwhile(const struct step *step, struct err *e)
{
    err_set(e, &ERR_CONFLICT, "%.300s changed while it was being applied", step->path);
    return err_remedy(e, "Apply again.");
}

static int swap_failed(const struct step *step, struct err *e)
{
    return errno == EEXIST || inside_is_missing(errno)
               ? changed_meanwhile(step, e)
               : err_file(e, "cannot write %.300s", step->path);
}

int swap_step(int root_fd, const struct journal *journal, const struct step *step, struct err *e)
{
    AUTO_ENDS struct ends at = ends_open(root_fd, journal, step);
    if (at.parent_fd < 0)
        return swap_failed(step, e);
    bool replaces = step->old.mode && step->new.mode, exchanged = replaces &&exchange(&at) == 0;
    if (replaces && !exchanged && !lacks_flags())
        return swap_failed(step, e);
    if (!exchanged &&
        ((step->old.mode && move(at.parent_fd, at.name, at.anchor_fd, at.old.name) < 0) ||
         (step->new.mode &&move(at.anchor_fd, at.new.name, at.parent_fd, at.name) < 0)))
        return swap_failed(step, e);
    if (!step->old.mode)
        return 0;
    /* Only now that no one can open it by its name does a look at it prove anything. */
    struct stamp displaced;
    if (stamp_take(at.anchor_fd, exchanged ? at.new.name : at.old.name, &displaced) < 0)
        return err_file(e, "cannot read %.300s", step->path);
    return stamp_equals(&displaced, &step->old) ? 0 : changed_meanwhile(step, e);
}

/* If the name is taken, the file stays for the sweep to keep. */
static int restore(const struct ends *at, const char *temporary)
{
    return move(at->anchor_fd, temporary, at->parent_fd, at->name) < 0 && errno != EEXIST ? -1 : 0;
}

static int undo_step(int root_fd, const struct journal *journal, const struct step *step)
{
    AUTO_ENDS struct ends at = ends_open(root_fd, journal, step);
    if (at.parent_fd < 0)
        return inside_is_missing(errno) ? 0 : -1;
    struct stamp as_new, as_old, in_place;
    if (stamp_take(at.anchor_fd, at.new.name, &as_new) < 0 ||
        stamp_take(at.anchor_fd, at.old.name, &as_old) < 0 ||
        stamp_take(at.parent_fd, at.name, &in_place) < 0)
        return -1;
    bool ours_in_place = step->new.mode &&stamp_equals(&in_place, &step->new);
    if (step->old.mode && as_new.mode && !stamp_equals(&as_new, &step->new))
        return ours_in_place ? exchange(&at) : restore(&at, at.new.name);
    /* If someone has cleaned the old file away, the new one is better than none. */
    if (ours_in_place && !as_new.mode && (as_old.mode || !step->old.mode) &&
        move(at.parent_fd, at.name, at.anchor_fd, at.new.name) < 0)
        return -1;
    return as_old.mode ? restore(&at, at.old.name) : 0;
}

int swap_undo(int root_fd, const struct journal *journal, struct err *e)
{
    for (size_t i = journal->count; i-- > 0;)
        if (undo_step(root_fd, journal, &journal->steps[i]) < 0)
            return err_file(e, "cannot put %.300s back", journal->steps[i].path);
    return 0;
}

static int sync_directory(int root_fd, const char *path, size_t len)
{
    AUTO_FD int path_fd = inside_open(root_fd, path, len);
    AUTO_FD int fd = path_fd < 0 ? -1 : dir_open(path_fd, ".");
    if (fd < 0)
        return inside_is_missing(errno) || errno == EACCES ? 0 : -1;
    return fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
}

int swap_sync(int root_fd, const struct journal *journal, struct err *e)
{
    struct slice last[2] = {0};
    for (const struct step *step = journal->steps; step < journal->steps + journal->count; step++) {
        size_t lens[] = {step->anchor_len, inside_parent_len(step->path, strlen(step->path))};
        for (size_t i = 0; i < (lens[0] == lens[1] ? 1 : 2); i++) {
            if (last[i].ptr && last[i].len == lens[i] && !memcmp(last[i].ptr, step->path, lens[i]))
                continue;
            last[i] = slice_of(step->path, lens[i]);
            if (sync_directory(root_fd, step->path, lens[i]) < 0)
                return err_file(e, "cannot write the directory of %.300s", step->path);
        }
    }
    return 0;
}

static int keep(const struct journal *journal, const struct step *step, int anchor_fd,
                const char *temporary)
{
    for (unsigned attempt = 1;; attempt++) {
        AUTO_FREE char *name = mem_format("%.200s.hutch-kept-%u", inside_name(step->path), attempt);
        if (move(anchor_fd, temporary, anchor_fd, name) == 0) {
            print_note("%s was changed during an apply; your other version of it is %s/%.*s%s%s",
                       step->path, journal->directory, (int)step->anchor_len, step->path,
                       step->anchor_len ? "/" : "", name);
            return 0;
        }
        if (errno != EEXIST)
            return -1;
    }
}

static int sweep_name(const struct journal *journal, const struct step *step, int anchor_fd,
                      const char *temporary)
{
    if (journal->phase != PHASE_STAGING) {
        struct stamp found;
        if (stamp_take(anchor_fd, temporary, &found) < 0)
            return -1;
        if (!found.mode)
            return 0;
        if (!stamp_same_content(&found, journal->phase == PHASE_DONE ? &step->old : &step->new))
            return keep(journal, step, anchor_fd, temporary);
    }
    if (unlinkat(anchor_fd, temporary, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno == EISDIR)
        return unlinkat(anchor_fd, temporary, AT_REMOVEDIR);
    /* A read-only file system refuses before it looks. */
    int failure = errno;
    struct stat st;
    if (fstatat(anchor_fd, temporary, &st, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
        return 0;
    errno = failure;
    return -1;
}

/* As in git, the working directory stays. */
static void remove_emptied(int root_fd, const char *path, size_t len)
{
    struct stat cwd = {0}, st;
    stat(".", &cwd);
    for (; len; len = inside_parent_len(path, len)) {
        AUTO_FREE char *directory = mem_format("%.*s", (int)len, path);
        AUTO_FD int fd = inside_open_parent(root_fd, directory);
        const char *name = inside_name(directory);
        if (fd < 0 || fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if ((st.st_dev == cwd.st_dev && st.st_ino == cwd.st_ino) ||
            unlinkat(fd, name, AT_REMOVEDIR) < 0)
            return;
    }
}

int swap_sweep(int root_fd, const struct journal *journal, struct err *e)
{
    const struct step *end = journal->steps + journal->count;
    int result = 0;
    for (const struct step *step = journal->steps; step < end; step++) {
        AUTO_FD int fd = inside_open(root_fd, step->path, step->anchor_len);
        if (fd < 0 ? !inside_is_missing(errno)
                   : sweep_name(journal, step, fd, journal_new_name(journal, step).name) < 0 ||
                         sweep_name(journal, step, fd, journal_old_name(journal, step).name) < 0)
            result = err_file(e, "cannot remove a temporary file beside %.300s", step->path);
    }
    for (const struct step *step = journal->steps; step < end; step++)
        if (journal->phase == PHASE_DONE && !step->new.mode)
            remove_emptied(root_fd, step->path, step->anchor_len);
    return result;
}
