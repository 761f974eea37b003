/* Finding a repository, verifying it, and taking a private copy of its refs and index. */
#include "cli/project/repository.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/project/host_git.h"
#include "tree/beneath.h"
#include "tree/project/gitignore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Not the other logs or FETCH_HEAD, which quote URLs as they were typed. */
static const char *const SHARED_STATE[] = {"refs",     "packed-refs",     "shallow",
                                           "reftable", "info/attributes", "logs/refs/stash"};
static const char *const OWN_STATE[] = {
    "HEAD",         "index",        "ORIG_HEAD",           "MERGE_HEAD", "MERGE_MSG",
    "MERGE_MODE",   "REBASE_HEAD",  "REVERT_HEAD",         "sequencer",  "CHERRY_PICK_HEAD",
    "rebase-merge", "rebase-apply", "info/sparse-checkout"};

int repository_read(const char *directory, const char *path, struct buf *out)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, directory);
    return fd < 0 ? -1 : project_read_file(fd, path, out);
}

static char *resolve(const char *directory, const char *path)
{
    AUTO_FREE char *joined =
        path[0] == '/' ? mem_strdup(path) : path_join(directory, slice_str(path));
    return *path ? realpath(joined, NULL) : NULL;
}

/* Where a file of one line points, after its label. */
static char *follow(const char *directory, const char *name, const char *label)
{
    AUTO_BUF struct buf text = {.max = KIB(8)};
    if (repository_read(directory, name, &text) < 0 || !text_starts_with(buf_str(&text), label))
        return NULL;
    text.len = text_without_line_end(buf_slice(&text)).len;
    return resolve(directory, buf_str(&text) + strlen(label));
}

static bool is_same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool has(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, slice_str(name));
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int read_settings(struct repository *r, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MIB(4)};
    repository_read(r->common_dir, "config", &text);
    buf_printf(&text, "\n");
    repository_read(r->git_dir, "config.worktree", &text);
    r->settings.max = MIB(8);
    return host_git_run(&r->copy,
                        GIT_ARGS("config", "-z", "--no-includes", "--file", "-", "--list"),
                        (struct git_io){.input = buf_slice(&text), .output = &r->settings}, e);
}

/* Anyone can write a pointer. The proof is a pointer back, from a place that the project is not. */
static bool is_vouched_for(const struct repository *r, const char *work_tree, const char *project)
{
    if (!is_same(r->git_dir, r->common_dir)) {
        AUTO_FREE char *holder = path_parent(r->git_dir);
        AUTO_FREE char *expected = path_join(r->common_dir, slice_str("worktrees"));
        AUTO_FREE char *back = follow(r->git_dir, "gitdir", "");
        AUTO_FREE char *pointer = path_join(work_tree, slice_str(".git"));
        AUTO_FREE char *real_holder = realpath(holder, NULL);
        return is_same(real_holder, expected) && is_same(back, pointer);
    }
    AUTO_FREE char *back =
        resolve(r->git_dir, git_config_get(buf_slice(&r->settings), "core.worktree"));
    return is_same(back, work_tree) || text_path_is_within(r->git_dir, work_tree) ||
           text_path_is_within(r->git_dir, project);
}

int repository_locate(const char *work_tree, const char *project, struct repository *r,
                      struct err *e)
{
    r->git_dir = follow(work_tree, ".git", "gitdir: ");
    if (!r->git_dir)
        r->git_dir = resolve(work_tree, ".git");
    if (!r->git_dir || !has(r->git_dir, "HEAD"))
        return 0;
    r->common_dir =
        has(r->git_dir, "commondir") ? follow(r->git_dir, "commondir", "") : mem_strdup(r->git_dir);
    if (!r->common_dir || !has(r->common_dir, "objects") || !host_git_path())
        return 0;
    if (host_git_init(&r->copy, e) < 0 || read_settings(r, e) < 0)
        return -1;
    return is_vouched_for(r, work_tree, project);
}

static int copy_one(void *to_fd, int dir_fd, const char *name, const char *path,
                    const struct stat *st, struct err *e)
{
    size_t len = strlen(name);
    if (!S_ISREG(st->st_mode) || (len > 5 && strcmp(name + len - 5, ".lock") == 0))
        return 0;
    if (st->st_size > (off_t)GIB(1))
        return err_set(e, &ERR_TOO_LARGE, "%s in the git directory is over 1G", path);
    AUTO_FD int in_fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (in_fd < 0)
        return errno == ENOENT ? 0 : err_file(e, "cannot read %s in the git directory", path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FD int parent_fd = dir_make_path(*(int *)to_fd, parent, 0755);
    AUTO_FD int out_fd =
        parent_fd < 0 ? -1
                      : openat(parent_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    ssize_t n = out_fd < 0 ? -1 : 1;
    while (n > 0)
        n = sendfile(out_fd, in_fd, NULL, MIB(64));
    return n < 0 ? err_sys(e, "cannot copy %s from the git directory to HUTCH_HOME", path) : 0;
}

static int copy_path(struct repository *r, int from_fd, const char *path, struct err *e)
{
    const char *slash = strrchr(path, '/');
    AUTO_FD int parent_fd = beneath_open(
        from_fd, slice_of(path, slash ? (size_t)(slash - path) : 0), NULL, &(struct err){0});
    return parent_fd < 0 ? 0
                         : repository_visit(parent_fd, slash ? slash + 1 : path, path, copy_one,
                                            &r->copy.fd, e);
}

bool repository_has_setting(const struct repository *r, const char *key, const char *value)
{
    return is_same(git_config_get(buf_slice(&r->settings), key), value);
}

int repository_copy_state(struct repository *r, struct err *e)
{
    AUTO_FD int own_fd = dir_open(AT_FDCWD, r->git_dir),
                common_fd = dir_open(AT_FDCWD, r->common_dir);
    AUTO_DIR DIR *listing = own_fd < 0 || common_fd < 0 ? NULL : dir_list(own_fd);
    if (!listing)
        return err_file(e, "cannot read %s", r->git_dir);
    for (size_t i = 0; i < ARRAY_LEN(SHARED_STATE); i++)
        if (copy_path(r, common_fd, SHARED_STATE[i], e) < 0)
            return -1;
    for (size_t i = 0; i < ARRAY_LEN(OWN_STATE); i++)
        if (copy_path(r, own_fd, OWN_STATE[i], e) < 0)
            return -1;
    for (const char *name; (name = dir_next(listing));)
        if (text_starts_with(name, "sharedindex.") && copy_path(r, own_fd, name, e) < 0)
            return -1;
    r->rules.max = GITIGNORE_MAX_FILE;
    r->withheld.max = MANIFEST_MAX_SIZE;
    project_read_file(common_fd, "info/exclude", &r->rules);
    /* A sparse index stays so: expanding it would touch the times of the project's objects. */
    AUTO_FREE char *settings = mem_format(
        "%s%s",
        repository_has_setting(r, "index.sparse", "true") && !r->prefix
            ? "sparsecheckout = true\nsparsecheckoutcone = true\n[index]\nsparse = true\n"
            : "",
        repository_has_setting(r, "extensions.refstorage", "reftable")
            ? "[extensions]\nrefstorage = reftable\n"
            : "");
    if (host_git_configure(&r->copy, repository_has_setting(r, "extensions.objectformat", "sha256"),
                           settings, e) < 0)
        return -1;
    return host_git_borrow(&r->copy, r->common_dir, e);
}

int repository_read_tracked(struct repository *r, struct err *e)
{
    AUTO_BUF struct buf paths = {.max = MANIFEST_MAX_SIZE};
    const char *sparse = repository_has_setting(r, "index.sparse", "true") ? "--sparse" : NULL;
    if (host_git_run(&r->copy, GIT_ARGS("ls-files", "-z", sparse),
                     (struct git_io){.output = &paths}, e) < 0)
        return -1;
    for (struct slice rest = buf_slice(&paths), path; rest.len && slice_split(&rest, '\0', &path);)
        manifest_add(&r->tracked, (struct manifest_entry){.path = (char *)path.ptr});
    manifest_sort(&r->tracked);
    r->head = git_head_read(r->copy.fd);
    return 0;
}

int repository_open(const char *work_tree, const char *project, struct repository *out,
                    struct err *e)
{
    int found = repository_locate(work_tree, project, out, e);
    if (found != 0)
        return found < 0 || repository_copy_state(out, e) < 0 ? -1
                                                              : repository_read_tracked(out, e);
    if (out->copy.path)
        print_note(
            "warning: left out %s/.git: it leads to %s, which does not name this directory as "
            "its work tree. If it should, run `git worktree repair` or set core.worktree.",
            work_tree, out->common_dir);
    else
        print_note("warning: left out %s/.git: %s", work_tree,
                   host_git_path() ? "it is no repository"
                                   : "git is not installed on this machine");
    repository_close(out);
    return 0;
}

void repository_close(struct repository *r)
{
    free(r->git_dir);
    free(r->common_dir);
    free(r->prefix);
    workroom_close(&r->copy);
    buf_free(&r->settings);
    buf_free(&r->rules);
    buf_free(&r->withheld);
    manifest_free(&r->tracked);
    *r = (struct repository){0};
}
