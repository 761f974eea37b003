#include "cli/review/plan.h"

#include "base/dir.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { MAX_REPLACED_DEPTH = 64 };

static bool is_to_go(const struct review_file *file)
{
    return file && file->chosen && file->after == FILE_ABSENT && file->verdict == VERDICT_TAKE;
}

static void refuse(struct review_file *file, const char *why)
{
    file->verdict = VERDICT_CONFLICT;
    file->conflict = why;
}

void plan_accept(struct review_file *file, const struct stamp *content)
{
    bool both_files = S_ISREG(file->yours.mode) && S_ISREG(file->new.mode);
    mode_t yours = review_git_mode(file->yours.mode & S_IXUSR ? FILE_EXECUTABLE : FILE_PLAIN);
    file->result = *content;
    file->result.mode = both_files && file->before == file->after ? yours : file->new.mode;
    bool present = stamp_same_content(&file->yours, &file->result) &&
                   (!both_files || file->result.mode == yours);
    file->verdict = present ? VERDICT_PRESENT : VERDICT_TAKE;
    file->conflict = NULL;
}

/* Whether a directory that is to become a file holds only directories, and files that are to go.
 * With a journal, adds the steps that remove it all, and leaves those files the anchor. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_REPLACED_DEPTH
static bool empties(struct review *r, const char *path, size_t anchor_len, int depth,
                    struct journal *journal)
{
    AUTO_FD int fd = inside_open(r->changes.directory_fd, path, strlen(path));
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    struct stat self, st;
    if (!listing || depth == MAX_REPLACED_DEPTH || fstat(fd, &self) < 0)
        return false;
    for (const char *name; (name = dir_next(listing));) {
        AUTO_FREE char *child = mem_format("%s/%s", path, name);
        struct review_file *file = review_find(r->files, r->count, child);
        if (fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
            !(S_ISDIR(st.st_mode) ? empties(r, child, anchor_len, depth + 1, journal)
                                  : is_to_go(file)))
            return false;
        if (journal && !S_ISDIR(st.st_mode)) {
            journal_add(journal, child, strlen(child), anchor_len)->old = file->yours;
            file->anchor_len = anchor_len;
        }
    }
    if (journal)
        journal_add(journal, path, strlen(path), anchor_len)->old.mode = self.st_mode;
    return true;
}

static bool stat_path(const struct review *r, const char *path, struct stat *out)
{
    AUTO_FD int fd = inside_open_parent(r->changes.directory_fd, path);
    return fd >= 0 && fstatat(fd, inside_name(path), out, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Where case is folded, a file that is renamed from `a` to `A` seems to be there already. */
static bool is_alias_of_one_to_go(const struct review *r, const struct review_file *file)
{
    struct stat mine, other;
    if (!stat_path(r, file->path, &mine) || mine.st_nlink != 1)
        return false;
    for (const struct review_file *going = r->files; going < r->files + r->count; going++)
        if (is_to_go(going) && stamp_equals(&going->yours, &file->yours) &&
            stat_path(r, going->path, &other) && other.st_dev == mine.st_dev &&
            other.st_ino == mine.st_ino)
            return true;
    return false;
}

/* Finds the anchor, and what the user has at the path. Sets *blocked if a directory on the way is
 * instead something that is to stay. */
static int look(struct review *r, struct review_file *file, bool *blocked)
{
    const char *path = file->path;
    size_t len = strlen(path), below = len;
    AUTO_FD int fd = -1;
    file->yours = (struct stamp){0};
    for (;; below = file->anchor_len) {
        file->anchor_len = inside_parent_len(path, below);
        if ((fd = inside_open(r->changes.directory_fd, path, file->anchor_len)) >= 0)
            break;
        if (!inside_is_missing(errno) || file->anchor_len == 0)
            return -1;
    }
    if (below == len)
        return stamp_take(fd, inside_name(path), &file->yours);
    AUTO_FREE char *next = mem_format("%.*s", (int)below, path);
    struct stat st;
    if (fstatat(fd, inside_name(next), &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    *blocked = !is_to_go(review_find(r->files, r->count, next));
    return 0;
}

static void judge_removal(struct review_file *file)
{
    if (!file->yours.mode || S_ISDIR(file->yours.mode))
        file->verdict = VERDICT_PRESENT;
    else if (stamp_same_content(&file->yours, &file->old))
        file->verdict = VERDICT_TAKE;
    else
        refuse(file, "was changed here, and deleted in the box");
}

static void judge_content(struct review *r, struct review_file *file)
{
    bool is_new = file->before == FILE_ABSENT;
    if (S_ISDIR(file->yours.mode)) {
        if (is_new && empties(r, file->path, 0, 0, NULL))
            plan_accept(file, &file->new);
        else
            refuse(file, "is a directory here, and a file in the box");
        return;
    }
    if (is_new && file->yours.mode && is_alias_of_one_to_go(r, file))
        file->yours = (struct stamp){0};
    if (stamp_same_content(&file->yours, &file->old) ||
        stamp_same_content(&file->yours, &file->new))
        plan_accept(file, &file->new);
    else if (!file->yours.mode)
        refuse(file, "was deleted here, and changed in the box");
    else
        refuse(file, is_new ? "was created here too" : "was changed here too");
}

int plan_check(struct review *r, struct err *e)
{
    /* Removals come first, since they make room for the rest. */
    for (int pass = 0; pass < 2; pass++) {
        for (struct review_file *file = r->files; file < r->files + r->count; file++) {
            bool is_removal = file->after == FILE_ABSENT, blocked = false;
            if (!file->chosen || is_removal != (pass == 0))
                continue;
            if (look(r, file, &blocked) < 0)
                refuse(file, errno == EACCES ? "is where you may not look" : "cannot be read here");
            else if (is_removal)
                judge_removal(file);
            else if (blocked)
                refuse(file, "needs a directory where you have a file or a link");
            else
                judge_content(r, file);
        }
    }
    struct stat st;
    if (r->count && (fstat(r->changes.directory_fd, &st) < 0 || st.st_nlink == 0))
        return err_set(e, &ERR_NOT_FOUND, "the project %s is gone", r->changes.directory);
    return 0;
}

static bool is_to_come(const struct review_file *file)
{
    return file->chosen && file->after != FILE_ABSENT && file->verdict == VERDICT_TAKE;
}

/* The paths are sorted, so a directory is new unless the previous path was in it too. */
static void add_directories(struct journal *journal, const struct review_file *file,
                            const char *previous)
{
    const char *slash = file->path + file->anchor_len;
    while ((slash = strchr(slash + 1, '/'))) {
        size_t len = (size_t)(slash - file->path);
        if (strncmp(previous, file->path, len + 1) != 0)
            journal_add(journal, file->path, len, file->anchor_len)->new.mode = S_IFDIR;
    }
}

int plan_steps(struct review *r, struct journal *out, struct err *e)
{
    struct review_file *end = r->files + r->count;
    out->directory = mem_strdup(r->changes.directory);
    for (struct review_file *file = r->files; file < end; file++) {
        size_t len = strlen(file->path);
        if (is_to_come(file) && S_ISDIR(file->yours.mode) &&
            !empties(r, file->path, file->anchor_len, 0, out)) {
            err_set(e, &ERR_CONFLICT, "%.300s changed while it was being applied", file->path);
            return err_remedy(e, "Apply again.");
        }
        if (is_to_go(file) && file->anchor_len == inside_parent_len(file->path, len))
            journal_add(out, file->path, len, file->anchor_len)->old = file->yours;
    }
    const char *previous = "";
    for (const struct review_file *file = r->files; file < end; file++) {
        if (!is_to_come(file))
            continue;
        add_directories(out, file, previous);
        previous = file->path;
        struct step *step = journal_add(out, file->path, strlen(file->path), file->anchor_len);
        step->old = S_ISDIR(file->yours.mode) ? (struct stamp){0} : file->yours;
        step->new = file->result;
        step->file = (size_t)(file - r->files);
    }
    return 0;
}
