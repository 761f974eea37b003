#include "cli/review/review.h"

#include "base/fd.h"
#include "cli/review/choose.h"
#include "cli/review/git.h"
#include "cli/review/runnable.h"
#include "cli/review/transaction.h"

#include <stdlib.h>
#include <string.h>

mode_t review_git_mode(enum file_kind kind)
{
    static const mode_t modes[] = {[FILE_ABSENT] = 0,
                                   [FILE_PLAIN] = S_IFREG | 0644,
                                   [FILE_EXECUTABLE] = S_IFREG | 0755,
                                   [FILE_LINK] = S_IFLNK};
    return modes[kind];
}

const char *review_status(const struct review_file *file)
{
    return file->before == FILE_ABSENT  ? "added"
           : file->after == FILE_ABSENT ? "deleted"
                                        : "modified";
}

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct review_file *)file)->path);
}

struct review_file *review_find(struct review_file *files, size_t count, const char *path)
{
    return count ? bsearch(path, files, count, sizeof *files, compare_path) : NULL;
}

int review_read(const struct review *r, const struct review_file *file, bool after, struct err *e)
{
    return project_change_read(&r->changes, (size_t)(file - r->files), after, e);
}

int review_copy(const struct review *r, const struct review_file *file, bool after,
                const char *name, struct err *e)
{
    AUTO_FD int fd = -1;
    if ((after ? file->after : file->before) != FILE_ABSENT &&
        (fd = review_read(r, file, after, e)) < 0)
        return -1;
    return scratch_fill(&r->scratch, name, fd, e);
}

char *review_merged_name(const struct review *r, const struct review_file *file)
{
    return mem_format("merged-%zu", (size_t)(file - r->files));
}

static int stamp_side(const struct review *r, struct review_file *file, bool after, struct err *e)
{
    struct stamp *stamp = after ? &file->new : &file->old;
    stamp->mode = review_git_mode(after ? file->after : file->before);
    if (!stamp->mode)
        return 0;
    AUTO_FD int fd = review_read(r, file, after, e);
    if (fd < 0)
        return -1;
    return stamp_content(fd, stamp) < 0 ? err_sys(e, "cannot read %s", file->path) : 0;
}

static int read_for_judge(const void *r, const struct review_file *file, bool after, struct err *e)
{
    return review_read(r, file, after, e);
}

int review_open(struct conn *conn, const struct args *args, struct review *r, struct err *e)
{
    apply_recover();
    if (project_changes_open(conn, args->operands[0], &r->changes, e) < 0 ||
        scratch_open(&r->scratch, e) < 0)
        return -1;
    r->count = r->changes.count;
    r->files = mem_resize(NULL, r->count + 1, sizeof *r->files);
    for (size_t i = 0; i < r->count; i++) {
        const struct project_change *change = &r->changes.items[i];
        struct review_file *file = &r->files[i];
        *file = (struct review_file){
            .path = change->path, .before = change->before, .after = change->after};
        if (i && strcmp(file[-1].path, file->path) >= 0)
            return err_set(e, &ERR_INTERNAL, "the changes are out of order at %s", file->path);
        if (stamp_side(r, file, false, e) < 0 || stamp_side(r, file, true, e) < 0)
            return -1;
    }
    struct survey survey = {.directory = r->changes.directory,
                            .scratch = &r->scratch,
                            .files = r->files,
                            .count = r->count,
                            .read = read_for_judge,
                            .context = r};
    if (choose_paths(r, args->operands + 1, e) < 0 || runnable_mark(&survey, e) < 0)
        return -1;
    r->sha256 = r->changes.tip ? strlen(r->changes.tip) == 64 : survey.sha256;
    return git_prepare(&r->scratch, r->sha256, e);
}

void review_close(struct review *r)
{
    scratch_close(&r->scratch);
    mem_drop(&r->files);
    json_decrefp(&r->scopes);
    project_changes_close(&r->changes);
}
