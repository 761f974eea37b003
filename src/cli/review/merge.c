#include "cli/review/merge.h"

#include "base/fd.h"
#include "cli/review/content.h"
#include "cli/review/git.h"
#include "cli/review/plan.h"

#include <fcntl.h>
#include <unistd.h>

enum { MOST_MARKERS_COUNTED = 127 };

bool merge_is_possible(const struct review_file *file)
{
    return S_ISREG(file->yours.mode) && S_ISREG(file->new.mode) && file->before != FILE_LINK;
}

/* If this is no longer what was checked, the swap notices. */
static int copy_yours(const struct review *r, struct review_file *file, const char *name,
                      struct err *e)
{
    AUTO_FD int parent_fd = inside_open_parent(r->changes.directory_fd, file->path);
    AUTO_FD int fd = parent_fd < 0 ? -1
                                   : openat(parent_fd, inside_name(file->path),
                                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return err_file(e, "cannot read %s", file->path);
    struct stamp copied;
    if (scratch_fill(&r->scratch, name, fd, e) < 0)
        return -1;
    if (stamp_take(r->scratch.fd, name, &copied) < 0)
        return err_sys(e, "cannot copy %s", file->path);
    copied.mode = file->yours.mode;
    file->yours = copied;
    return 0;
}

static bool all_are_text(const struct review *r, const char *const names[3])
{
    for (size_t i = 0; i < 3; i++) {
        AUTO_BUF struct buf content = {.max = CONTENT_MAX_TEXT + 1};
        if (file_read(r->scratch.fd, names[i], &content) < 0 ||
            content_has_nul(buf_slice(&content)))
            return false;
    }
    return true;
}

int merge_file(struct review *r, struct review_file *file, struct err *e)
{
    AUTO_FREE char *merged = review_merged_name(r, file);
    AUTO_FREE char *box = mem_format("box %s", r->changes.box);
    if (copy_yours(r, file, merged, e) < 0)
        return -1;
    /* Where the box changed only the mode, the user's content stands, whatever it is. */
    if (!stamp_same_content(&file->old, &file->new)) {
        if (max_u64(file->yours.size, max_u64(file->old.size, file->new.size)) > CONTENT_MAX_TEXT) {
            file->conflict = "was changed here too, and is too large to merge";
            return 0;
        }
        if (review_copy(r, file, false, "base", e) < 0 || review_copy(r, file, true, "box", e) < 0)
            return -1;
        if (!all_are_text(r, (const char *[]){merged, "base", "box"})) {
            file->conflict = "was changed here too, and is not text";
            return 0;
        }
        struct git_call call = {.argv = GIT_ARGV("merge-file", "-L", "yours", "-L", "base", "-L",
                                                 box, merged, "base", "box"),
                                .highest_success = MOST_MARKERS_COUNTED,
                                .failure = "cannot merge"};
        AUTO_FD int output_fd = git_run(&r->scratch, &call, e);
        if (output_fd < 0)
            return -1;
        file->markers = call.status;
    }
    struct stamp result;
    if (stamp_take(r->scratch.fd, merged, &result) < 0)
        return err_sys(e, "cannot read the merge of %s", file->path);
    file->merged = true;
    plan_accept(file, &result);
    return 0;
}
