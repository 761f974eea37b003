/* Writing the box's .git into the project's archive. */
#include "cli/project/repository.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/project/host_git.h"
#include "tree/project/gitignore.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_PATH = 500 };

struct packing {
    struct archive *archive;
    const char *top; /* the path of the .git */
    struct manifest *objects;
};

// NOLINTNEXTLINE(misc-no-recursion): bounded by LONGEST_PATH
int repository_visit(int dir_fd, const char *name, const char *path, repository_visitor *visit,
                     void *context, struct err *e)
{
    struct stat st;
    if (strlen(path) > LONGEST_PATH)
        return err_set(e, &ERR_TOO_LARGE, "a path in the git directory is over %d bytes: %s",
                       LONGEST_PATH, path);
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : err_file(e, "cannot read %s in the git directory", path);
    if (visit(context, dir_fd, name, path, &st, e) < 0)
        return -1;
    if (!S_ISDIR(st.st_mode))
        return 0;
    AUTO_FD int fd = dir_open(dir_fd, name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    if (!listing)
        return errno == ENOENT ? 0 : err_file(e, "cannot read %s in the git directory", path);
    for (const char *child; (child = dir_next(listing));) {
        AUTO_FREE char *child_path = mem_format("%s/%s", path, child);
        if (repository_visit(fd, child, child_path, visit, context, e) < 0)
            return -1;
    }
    return 0;
}

static int pack_one(void *packing, int dir_fd, const char *name, const char *path,
                    const struct stat *seen, struct err *e)
{
    const struct packing *p = packing;
    AUTO_FREE char *member = mem_format("%s/%s", p->top, path);
    if (S_ISDIR(seen->st_mode))
        return archive_put_directory(p->archive, member, &(struct stat){.st_mode = 0755}, e);
    char target[PATH_MAX] = "";
    if (S_ISLNK(seen->st_mode) && readlinkat(dir_fd, name, target, sizeof target - 1) > 0)
        return archive_put_link(p->archive, member, target, seen, e);
    if (!S_ISREG(seen->st_mode))
        return 0;
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return errno == ENOENT ? 0 : err_file(e, "cannot read %s in the git directory", path);
    return archive_put_file(p->archive, member, fd, &st, NULL, NULL, e);
}

static int pack_object(void *packing, int dir_fd, const char *name, const char *path,
                       const struct stat *st, struct err *e)
{
    const struct packing *p = packing;
    bool is_object = S_ISREG(st->st_mode) && git_is_object_file(path + strlen("objects/"));
    bool is_beside_pack = S_ISREG(st->st_mode) && text_path_is_within(path, "objects/pack") &&
                          !text_starts_with(name, "tmp");
    AUTO_FREE char *member = mem_format("%s/%s", p->top, path);
    if (is_object && p->objects)
        manifest_add(p->objects, (struct manifest_entry){.path = member, .kind = ENTRY_OBJECT});
    bool is_top = S_ISDIR(st->st_mode) && strcmp(path, "objects") == 0;
    return is_object || is_beside_pack || is_top ? pack_one(packing, dir_fd, name, path, st, e) : 0;
}

/* Nothing proves that the directory which an alternate names is meant to be shown. So only what the
 * repository's own refs and index lead to is taken: that takes knowing the objects' names. */
static int pack_reachable(struct repository *r, struct packing *p, struct err *e)
{
    AUTO_FREE char *base = mem_format("%s/objects/pack/pack", r->copy.path);
    if (host_git_run(&r->copy,
                     GIT_ARGS("pack-objects", "-q", "--all", "--reflog", "--indexed-objects",
                              "--missing=allow-any", "--delta-base-offset", base),
                     (struct git_io){0}, e) < 0)
        return -1;
    return repository_visit(r->copy.fd, "objects", "objects", pack_object, p, e);
}

static int pack_objects(struct repository *r, int common_fd, struct packing *p, struct err *e)
{
    if (r->prefix)
        return pack_reachable(r, p, e);
    AUTO_FD int objects_fd = dir_open(common_fd, "objects");
    struct stat st;
    if (objects_fd >= 0 && (fstatat(objects_fd, "info/alternates", &st, 0) < 0 || !st.st_size))
        return repository_visit(common_fd, "objects", "objects", pack_object, p, e);
    print_note(
        "%s borrows objects from another directory; the box gets those that its own branches "
        "and index lead to",
        r->common_dir);
    return pack_reachable(r, p, e);
}

/* So that the guest can tell the branches that were there from new ones, however they are packed.
 */
static void note_tips(const struct repository *r, const struct packing *p)
{
    AUTO_BUF struct buf tips = {.max = MIB(16)};
    host_git_run(&r->copy,
                 GIT_ARGS("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes"),
                 (struct git_io){.output = &tips}, &(struct err){0});
    for (struct slice rest = buf_slice(&tips), line; rest.len;) {
        slice_split(&rest, '\n', &line);
        struct git_id id = git_id_parse(line);
        AUTO_FREE char *member = mem_format("%s/objects/%.2s/%s", p->top, id.hex, id.hex + 2);
        if (id.hex[0])
            manifest_add(p->objects, (struct manifest_entry){.path = member, .kind = ENTRY_OBJECT});
    }
}

static int pack_settings(const struct repository *r, const struct git_user *user,
                         const struct packing *p, struct err *e)
{
    AUTO_BUF struct buf config = {.max = MIB(32)}, rules = {.max = (size_t)4 * GITIGNORE_MAX_FILE};
    git_config_for_box(buf_slice(&r->settings), r->prefix, user, &config);
    buf_printf(&rules, "%s\n", user->rules);
    buf_append(&rules, r->rules.data, r->rules.len);
    AUTO_FREE char *config_path = mem_format("%s/config", p->top);
    AUTO_FREE char *rules_path = mem_format("%s/info/exclude", p->top);
    if (archive_put_bytes(p->archive, config_path, buf_slice(&config), e) < 0)
        return -1;
    return archive_put_bytes(p->archive, rules_path, buf_slice(&rules), e);
}

/* So that git in the box neither calls them deleted nor commits them as that. */
static void mark_withheld(const struct repository *r)
{
    struct err e;
    if (r->withheld.len &&
        host_git_run(&r->copy, GIT_ARGS("update-index", "--skip-worktree", "-z", "--stdin"),
                     (struct git_io){.input = buf_slice(&r->withheld)}, &e) < 0)
        print_note("warning: hidden files will look deleted to git in the box: %s", e.cause);
}

int repository_pack(struct repository *r, const struct git_user *user, const char *path,
                    struct archive *archive, struct manifest *objects, struct err *e)
{
    struct packing p = {archive, path, objects};
    mark_withheld(r);
    if (objects && objects->returns_commits)
        note_tips(r, &p);
    AUTO_FD int common_fd = dir_open(AT_FDCWD, r->common_dir);
    AUTO_DIR DIR *listing = common_fd < 0 ? NULL : dir_list(r->copy.fd);
    if (!listing)
        return err_file(e, "cannot read %s", r->common_dir);
    for (const char *name; (name = dir_next(listing));)
        if (!text_list_has(slice_str("objects empty config"), ' ', name) &&
            repository_visit(r->copy.fd, name, name, pack_one, &p, e) < 0)
            return -1;
    if (pack_settings(r, user, &p, e) < 0 || pack_objects(r, common_fd, &p, e) < 0)
        return -1;
    return r->prefix ? 0 : repository_visit(common_fd, "hooks", "hooks", pack_one, &p, e);
}
