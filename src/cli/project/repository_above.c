/* A project that is a subdirectory of a repository's work tree. */
#include "cli/project/repository.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/path.h"
#include "cli/project/host_git.h"
#include "tree/project/gitignore.h"

#include <string.h>

/* What the rules of the directories above the project say about its contents. */
static void gather_rules(struct repository *r, const char *work_tree)
{
    struct buf rules = {.max = GITIGNORE_MAX_FILE};
    gitignore_rebase(buf_slice(&r->rules), r->prefix, &rules);
    for (const char *rest = r->prefix; rest;) {
        AUTO_FREE char *path = mem_format("%.*s.gitignore", (int)(rest - r->prefix), r->prefix);
        AUTO_BUF struct buf text = {.max = GITIGNORE_MAX_FILE};
        if (repository_read(work_tree, path, &text) == 0)
            gitignore_rebase(buf_slice(&text), rest, &rules);
        rest = strchr(rest, '/');
        rest = rest ? rest + 1 : NULL;
    }
    buf_free(&r->rules);
    r->rules = rules;
}

/* 1 with a copy that has one commit, of the subdirectory; 0 if HEAD does not have that; or -1. */
static int narrow(struct repository *r, struct err *e)
{
    AUTO_FREE char *tree = mem_format("HEAD:%s", r->prefix);
    AUTO_BUF struct buf id = {.max = 128};
    if (host_git_run(&r->copy, GIT_ARGS("commit-tree", "-m", "The project as it was copied", tree),
                     (struct git_io){.output = &id}, e) < 0)
        return 0;
    AUTO_DIR DIR *listing = dir_list(r->copy.fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (!text_list_has(slice_str("objects empty"), ' ', name) &&
            dir_remove_tree(r->copy.fd, name) < 0)
            return err_sys(e, "cannot clear a scratch repository");
    AUTO_FD int heads_fd = dir_make_path(r->copy.fd, "refs/heads", 0755);
    if (!listing || heads_fd < 0 || file_create(heads_fd, "main", 0644, buf_slice(&id)) < 0 ||
        file_create(r->copy.fd, "HEAD", 0644, slice_str("ref: refs/heads/main\n")) < 0)
        return err_sys(e, "cannot write a scratch repository");
    if (host_git_configure(&r->copy, repository_has_setting(r, "extensions.objectformat", "sha256"),
                           "", e) < 0 ||
        host_git_run(&r->copy, GIT_ARGS("read-tree", "HEAD"), (struct git_io){0}, e) < 0)
        return -1;
    return repository_read_tracked(r, e) < 0 ? -1 : 1;
}

/* As in git, another user's repository does not count. */
static char *find_above(const char *project)
{
    struct stat own, st;
    AUTO_FREE char *directory = mem_strdup(project);
    for (char *slash; (slash = strrchr(directory, '/')) != directory;) {
        *slash = '\0';
        AUTO_FREE char *path = path_join(directory, slice_str(".git"));
        if (lstat(path, &st) == 0)
            return stat(project, &own) == 0 && own.st_uid == st.st_uid ? mem_strdup(directory)
                                                                       : NULL;
    }
    return NULL;
}

int repository_open_above(const char *project, struct repository *out, struct err *e)
{
    AUTO_FREE char *work_tree = find_above(project);
    if (!work_tree)
        return 0;
    out->prefix = mem_strdup(project + strlen(work_tree) + 1);
    int found = repository_locate(work_tree, work_tree, out, e);
    if (found > 0)
        found = repository_copy_state(out, e) < 0 ? -1 : narrow(out, e);
    if (found > 0)
        gather_rules(out, work_tree);
    else
        repository_close(out);
    return found < 0 ? -1 : 0;
}
