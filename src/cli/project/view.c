#include "cli/project/view.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/daemon.h"
#include "cli/print.h"
#include "cli/project/hidden.h"
#include "cli/project/repository.h"
#include "cli/project/tally.h"
#include "tree/project/gitignore.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct view {
    const struct project *project;
    struct archive *archive;
    struct manifest *manifest;
    struct contents_writer contents;
    struct git_user user;
    struct gitignore ignore;
    struct stat home; /* HUTCH_HOME */
    struct tally hidden, in_history, unreadable;
    uint8_t content[HIDDEN_MAX_CONTENT];
};

/* What holds for the entries of one directory. */
struct setting {
    struct repository *repository;
    size_t base_len;  /* of the path of that repository's work tree, with its slash */
    bool ignored;     /* so only tracked files are recorded */
    bool disregarded; /* the whole repository is ignored, so none are */
    bool hidden;
};

struct item {
    int dir_fd;
    const char *name, *path;
    struct stat st;
    bool tracked, recorded;
};

static void note(struct view *v, const char *path, enum entry_kind kind)
{
    manifest_add(v->manifest, (struct manifest_entry){.path = (char *)path, .kind = kind});
}

static int withhold(struct view *v, const struct setting *s, const struct item *item,
                    struct tally *why)
{
    note(v, item->path, ENTRY_WITHHELD);
    tally_add(why, item->path);
    if (item->tracked)
        buf_append(&s->repository->withheld, item->path + s->base_len,
                   strlen(item->path + s->base_len) + 1);
    if (item->tracked && why == &v->hidden)
        tally_add(&v->in_history, item->path);
    return 0;
}

static int cannot_open(struct view *v, const struct setting *s, const struct item *item,
                       struct err *e)
{
    if (errno == EACCES || errno == EPERM)
        return withhold(v, s, item, &v->unreadable);
    return errno == ENOENT ? 0 : err_file(e, "cannot read %s in the project", item->path);
}

static bool is_shown(const struct view *v, const char *path)
{
    for (size_t i = 0; i < v->project->shown_count; i++)
        if (!*v->project->shown[i] || text_path_is_within(path, v->project->shown[i]))
            return true;
    return false;
}

static void record(struct view *v, const struct item *item)
{
    struct manifest_entry entry = {.path = (char *)item->path,
                                   .kind = entry_kind_of(item->st.st_mode)};
    contents_end_one(&v->contents, &entry);
    manifest_add(v->manifest, entry);
}

static int put_link(struct view *v, const struct setting *s, const struct item *item, struct err *e)
{
    char target[PATH_MAX] = "";
    if (readlinkat(item->dir_fd, item->name, target, sizeof target - 1) < 0)
        return cannot_open(v, s, item, e);
    if (item->recorded && contents_add(&v->contents, slice_str(target), e) < 0)
        return -1;
    if (item->recorded)
        record(v, item);
    else if (!s->ignored)
        note(v, item->path, ENTRY_IGNORED);
    return archive_put_link(v->archive, item->path, target, &item->st, e);
}

static int put_file(struct view *v, const struct setting *s, struct item *item, struct err *e)
{
    AUTO_FD int fd =
        openat(item->dir_fd, item->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &item->st) < 0)
        return cannot_open(v, s, item, e);
    if (!S_ISREG(item->st.st_mode))
        return 0;
    ssize_t len =
        item->st.st_size > HIDDEN_MAX_CONTENT ? 0 : read(fd, v->content, sizeof v->content);
    if (len < 0)
        return cannot_open(v, s, item, e);
    if ((s->hidden || hidden_file(item->path, slice_of(v->content, (size_t)len))) &&
        !is_shown(v, item->path))
        return withhold(v, s, item, &v->hidden);
    /* We may have read it as its group or as root; in the box it has a new owner. */
    item->st.st_mode |= S_IRUSR;
    if (archive_put_file(v->archive, item->path, fd, &item->st,
                         item->recorded ? contents_add : NULL, &v->contents, e) < 0)
        return -1;
    if (item->recorded)
        record(v, item);
    else if (!s->ignored)
        note(v, item->path, ENTRY_IGNORED);
    return 0;
}

static int put_entries(struct view *v, const struct setting *s, DIR *listing, const char *path,
                       struct err *e);

static bool has_git(int dir_fd)
{
    return faccessat(dir_fd, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* One that is damaged, as a dependency's may be, does not keep the project from starting. */
static void open_nested(const struct view *v, const char *path, struct repository *out)
{
    AUTO_FREE char *work_tree = mem_format("%s/%s", v->project->directory, path);
    struct err e;
    if (repository_open(work_tree, v->project->directory, out, &e) == 0)
        return;
    print_note("warning: left out %s/.git: %s", work_tree, e.cause);
    repository_close(out);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PROJECT_MAX_DEPTH
static int put_directory(struct view *v, const struct setting *outer, struct item *item,
                         struct err *e)
{
    if (item->st.st_dev == v->home.st_dev && item->st.st_ino == v->home.st_ino) {
        print_note("left out %s, which is HUTCH_HOME", item->path);
        note(v, item->path, ENTRY_WITHHELD);
        return 0;
    }
    AUTO_FD int fd = dir_open(item->dir_fd, item->name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return cannot_open(v, outer, item, e);
    fd_take(&fd);
    struct setting s = *outer;
    s.ignored = !item->recorded;
    s.hidden = s.hidden || hidden_directory(item->path);
    if (s.ignored && !outer->ignored)
        note(v, item->path, ENTRY_IGNORED);
    struct gitignore_scope scope = v->ignore.scope;
    AUTO_REPOSITORY struct repository nested = {0};
    if (has_git(dirfd(listing)))
        open_nested(v, item->path, &nested);
    if (nested.git_dir) {
        s.repository = &nested;
        s.base_len = strlen(item->path) + 1;
        s.disregarded = s.ignored;
    }
    if (nested.git_dir && !s.ignored) {
        note(v, item->path, ENTRY_REPOSITORY);
        gitignore_restart(&v->ignore, s.base_len, slice_str(v->user.rules));
        gitignore_add(&v->ignore, s.base_len, buf_slice(&nested.rules));
    }
    item->st.st_mode |= S_IRWXU;
    if (archive_put_directory(v->archive, item->path, &item->st, e) < 0 ||
        put_entries(v, &s, listing, item->path, e) < 0)
        return -1;
    gitignore_leave(&v->ignore, scope);
    AUTO_FREE char *git_path = mem_format("%s/.git", item->path);
    return nested.git_dir ? repository_pack(&nested, &v->user, git_path, v->archive, NULL, e) : 0;
}

static int check_limits(const char *path, struct err *e)
{
    size_t depth = 0;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    if (depth <= PROJECT_MAX_DEPTH && strlen(path) <= PROJECT_MAX_PATH)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "a path in the project is over %d bytes or %d levels: %s",
            PROJECT_MAX_PATH, PROJECT_MAX_DEPTH, path);
    return err_remedy(e, "Move that tree out of the project.");
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static int put_item(struct view *v, const struct setting *s, struct item *item, struct err *e)
{
    if (check_limits(item->path, e) < 0)
        return -1;
    item->tracked = manifest_find(&s->repository->tracked, item->path + s->base_len);
    if (fstatat(item->dir_fd, item->name, &item->st, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_open(v, s, item, e);
    mode_t mode = item->st.st_mode;
    item->recorded = (item->tracked && !s->disregarded) ||
                     (!s->ignored && !gitignore_matches(&v->ignore, item->path, S_ISDIR(mode)));
    item->recorded = item->recorded && project_path_is_clean(item->path);
    if (S_ISDIR(mode))
        return put_directory(v, s, item, e);
    if (S_ISLNK(mode))
        return put_link(v, s, item, e);
    return S_ISREG(mode) ? put_file(v, s, item, e) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static int put_entries(struct view *v, const struct setting *s, DIR *listing, const char *path,
                       struct err *e)
{
    if (!s->ignored)
        gitignore_add_file(&v->ignore, *path ? strlen(path) + 1 : 0, dirfd(listing));
    for (;;) {
        errno = 0;
        const char *name = dir_next(listing);
        if (!name)
            return errno ? err_file(e, "cannot list ./%s in the project", path) : 0;
        AUTO_FREE char *child = mem_format("%s%s%s", path, *path ? "/" : "", name);
        struct item item = {.dir_fd = dirfd(listing), .name = name, .path = child};
        if (strcmp(name, ".git") != 0 && put_item(v, s, &item, e) < 0)
            return -1;
    }
}

static void report(const struct view *v, const struct repository *r)
{
    if (v->hidden.count)
        print_note("hidden from the box: %s; --show PATH reveals one", tally_text(&v->hidden).text);
    if (v->in_history.count)
        print_note("warning: tracked by git, so the box can still read what was committed: %s",
                   tally_text(&v->in_history).text);
    if (v->unreadable.count)
        print_note("warning: left out what you cannot read: %s", tally_text(&v->unreadable).text);
    if (r->prefix)
        print_note("the project is part of a larger repository: git in the box starts from one "
                   "commit of it, and only files come back");
    else if (r->git_dir && !v->manifest->returns_commits)
        print_note("this repository keeps its refs in a reftable, so only files come back");
}

static int put_project(struct view *v, struct baseline *baseline, struct err *e)
{
    const char *directory = v->project->directory;
    AUTO_FD int fd = dir_open(AT_FDCWD, directory);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    if (!listing || fstat(daemon_home(e)->fd, &v->home) < 0)
        return err_file(e, "--project: cannot read %s", directory);
    AUTO_REPOSITORY struct repository r = {0};
    if ((has_git(fd) ? repository_open(directory, directory, &r, e)
                     : repository_open_above(directory, &r, e)) < 0)
        return -1;
    git_user_read(r.git_dir, &v->user);
    struct manifest *m = v->manifest;
    m->user_rules = mem_strdup(v->user.rules);
    m->rules = mem_strdup(r.rules.len ? buf_str(&r.rules) : "");
    m->returns_commits =
        r.git_dir && !r.prefix &&
        strcmp(git_config_get(buf_slice(&r.settings), "extensions.refstorage"), "reftable") != 0;
    m->head = r.head;
    baseline->git_dir = m->returns_commits ? mem_strdup(r.common_dir) : NULL;
    gitignore_add(&v->ignore, 0, slice_str(m->user_rules));
    gitignore_add(&v->ignore, 0, slice_str(m->rules));
    if (put_entries(v, &(struct setting){.repository = &r}, listing, "", e) < 0 ||
        (r.git_dir && repository_pack(&r, &v->user, ".git", v->archive, m, e) < 0) ||
        contents_finish(&v->contents, e) < 0 || archive_finish(v->archive, e) < 0)
        return -1;
    report(v, &r);
    return 0;
}

int view_write(const struct project *project, struct archive *archive, struct baseline *baseline,
               struct err *e)
{
    AUTO_FREE struct view *v = mem_zalloc(sizeof *v);
    v->project = project;
    v->archive = archive;
    v->manifest = &baseline->manifest;
    AUTO_WORKROOM struct workroom earlier = {0};
    baseline_find_earlier(project->directory, &earlier);
    int status = contents_begin(&v->contents, baseline->room.fd, earlier.path ? earlier.fd : -1, e);
    if (status == 0)
        status = put_project(v, baseline, e);
    contents_writer_free(&v->contents);
    git_user_free(&v->user);
    gitignore_free(&v->ignore);
    return status;
}
