#include "cli/review/branch.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/review/git.h"
#include "cli/review/notes.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HEADS "refs/heads/"

enum { MAX_LABEL = 80, MAX_ATTEMPTS = 1000 };

static bool suits_git(const char *label)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t len = label ? strlen(label) : 0;
    return len && len <= MAX_LABEL && strspn(label, allowed) == len && *label != '.' &&
           label[len - 1] != '.' && !strstr(label, "..") && !strstr(label, ".lock");
}

/* Each ref is its name, its tip, and what makes it special, ended by NULs; then a newline. */
static bool is_usable(const struct review *r, struct slice refs, struct branch *branch)
{
    AUTO_FREE char *wanted = mem_format(HEADS "%s", branch->name);
    struct slice ref, tip, special, end;
    branch->at[0] = '\0';
    while (slice_split(&refs, '\0', &ref) && slice_split(&refs, '\0', &tip) &&
           slice_split(&refs, '\0', &special) && slice_take(&refs, 1, &end)) {
        const char *name = (const char *)ref.ptr;
        if (strcmp(name, wanted) == 0)
            return slice_to_str(tip, branch->at, sizeof branch->at) &&
                   (slice_equals(tip, r->changes.tip) ||
                    (!special.len &&
                     notes_branch_is_ours(r->changes.box, branch->name, branch->at)));
        if (text_path_is_within(name, wanted) || text_path_is_within(wanted, name))
            return false;
    }
    return true;
}

int branch_choose(const struct review *r, struct branch *out, struct err *e)
{
    struct git_call call = {
        .place = GIT_IN_REPOSITORY,
        .git_dir = r->changes.git_dir,
        .argv = GIT_ARGV("for-each-ref",
                         "--format=%(refname)%00%(objectname)%00%(symref)%(worktreepath)%00",
                         HEADS "hutch", HEADS "hutch-*"),
        .failure = "cannot list the branches"};
    AUTO_BUF struct buf refs = {.max = MIB(64)};
    if (git_read(&r->scratch, &call, &refs, e) < 0)
        return -1;
    /* A branch that is itself named hutch rules out all beneath it, and is listed first. */
    char separator = strcmp(buf_str(&refs), HEADS "hutch") == 0 ? '-' : '/';
    for (int attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
        AUTO_FREE char *suffix = attempt > 1 ? mem_format("-%d", attempt) : mem_strdup("");
        snprintf(out->name, sizeof out->name, "hutch%c%s%s", separator,
                 suits_git(r->changes.name) ? r->changes.name : r->changes.box, suffix);
        if (is_usable(r, buf_slice(&refs), out))
            return 0;
    }
    err_set(e, &ERR_EXISTS, "all branches up to %s are taken", out->name);
    return err_remedy(e, "Delete some of them.");
}

static int install(const struct review *r, int packs_fd, const char *name, struct err *e)
{
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    AUTO_FD int from_fd = openat(r->scratch.fd, name, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *shown = mem_format("%s/objects/pack/%s", r->changes.git_dir, name);
    struct stat packs;
    if (from_fd < 0 || fstat(packs_fd, &packs) < 0)
        return err_sys(e, "cannot read %s", name);
    if (atomic_file_begin(&file, packs_fd, shown, e) < 0)
        return -1;
    if (desk_copy(from_fd, file.fd) < 0 || fsync(file.fd) < 0 ||
        (geteuid() == 0 && fchown(file.fd, packs.st_uid, packs.st_gid) < 0 && errno != EPERM))
        return err_file(e, "cannot write %s", shown);
    return atomic_file_commit(&file, name, packs.st_mode & 0444, shown, e);
}

/* Git passes over a pack until its index is there. */
static int install_pack(const struct review *r, const char *pack, struct err *e)
{
    AUTO_FREE char *objects = mem_format("%s/objects", r->changes.git_dir);
    AUTO_FREE char *data = mem_format("%s.pack", pack);
    AUTO_FREE char *index = mem_format("%s.idx", pack);
    AUTO_FD int objects_fd = open(objects, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int packs_fd = objects_fd < 0 ? -1 : dir_make_path(objects_fd, "pack", 0777);
    if (packs_fd < 0)
        return err_file(e, "cannot open %s/pack", objects);
    if (install(r, packs_fd, data, e) < 0 || install(r, packs_fd, index, e) < 0)
        return -1;
    return fsync(packs_fd) < 0 ? err_file(e, "cannot write %s/pack", objects) : 0;
}

int branch_write(const struct review *r, const struct commits *commits, const struct branch *branch,
                 struct err *e)
{
    const struct project_changes *changes = &r->changes;
    if (strcmp(branch->at, changes->tip) == 0)
        return 0;
    if ((*commits->pack && install_pack(r, commits->pack, e) < 0) ||
        notes_branch_made(changes->box, branch->name, changes->tip, e) < 0)
        return -1;
    AUTO_FREE char *ref = mem_format(HEADS "%s", branch->name);
    AUTO_FREE char *reason = mem_format("hutch apply %s", changes->box);
    /* Git compares the old value under its lock. */
    struct git_call call = {.place = GIT_IN_REPOSITORY,
                            .git_dir = changes->git_dir,
                            .argv =
                                GIT_ARGV("-c", "core.fsync=reference", "update-ref", "--no-deref",
                                         "-m", reason, ref, changes->tip, branch->at),
                            .failure = "cannot make the branch"};
    AUTO_FD int output_fd = git_run(&r->scratch, &call, e);
    return output_fd < 0 ? -1 : 0;
}
