#include "image/layer.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "image/layer_file.h"
#include "image/place.h"
#include "image/traits.h"
#include "json/json.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { ROOM_CHECK_ENTRIES = 64 };

struct applying {
    struct layer_target *target;
    struct members *members;
    /* The digests of the paths that this layer has made or passed through. A whiteout hides only
     * what earlier layers made, wherever it comes in the archive. */
    json_t *own; /* false for a device, which is left out */
    /* The directory that the last member was in. Its time is put back when we move on. */
    int dir_fd;
    struct path dir;
    struct timespec dir_time;
};

static const json_t *find_own(const struct applying *a, const struct path *p)
{
    return json_object_get(a->own, digest_bytes(slice_of(p->text, p->len)).hex + 32);
}

static void note_own(struct applying *a, const struct path *p, bool is_made)
{
    json_object_set_new_nocheck(a->own, digest_bytes(slice_of(p->text, p->len)).hex + 32,
                                json_boolean(is_made));
}

static int count_entry(struct applying *a, struct err *e)
{
    if (a->target->entries == 0)
        return err_set(e, &ERR_BAD_IMAGE, "the image has more than %d entries", LAYER_MAX_ENTRIES);
    return a->target->entries-- % ROOM_CHECK_ENTRIES ? 0 : store_check_room(a->target->store, 0, e);
}

static int make_parent(void *context, int parent_fd, const char *name, struct err *e)
{
    struct applying *a = context;
    struct stat parent, st;
    if (count_entry(a, e) < 0)
        return -1;
    if (text_starts_with(name, LAYER_WHITEOUT))
        return err_set(e, &ERR_BAD_IMAGE, "%.200s is inside a whiteout", a->members->name);
    if (fstat(parent_fd, &parent) < 0)
        return store_error(e, "unpack %.200s", a->members->name);
    if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        (!S_ISCHR(st.st_mode) || unlinkat(parent_fd, name, 0) < 0))
        return err_set(e, &ERR_BAD_IMAGE, "%.200s is inside a file", a->members->name);
    st = (struct stat){.st_mode = S_IFDIR | 0755, .st_mtim = parent.st_mtim};
    if (mkdirat(parent_fd, name, 0700) < 0 ||
        traits_apply(parent_fd, name, &st, a->target->store->ids) < 0 ||
        traits_set_time(parent_fd, parent.st_mtim) < 0)
        return store_error(e, "unpack %.200s", a->members->name);
    return 0;
}

static void leave_dir(struct applying *a)
{
    if (a->dir_fd >= 0)
        traits_set_time(a->dir_fd, a->dir_time);
    fd_drop(&a->dir_fd);
}

static int enter_dir(struct applying *a, const struct path *wanted, bool make, struct err *e)
{
    /* A true path stays true, since a member changes only what is inside its directory. */
    if (a->dir_fd >= 0 && strcmp(wanted->text, a->dir.text) == 0)
        return 0;
    leave_dir(a);
    a->dir_fd = place_open(a->target->top_fd, wanted, &a->dir, make ? make_parent : NULL, a, e);
    struct stat st;
    if (a->dir_fd < 0)
        return -1;
    if (fstat(a->dir_fd, &st) < 0)
        return store_error(e, "unpack %.200s", a->members->name);
    a->dir_time = st.st_mtim;
    for (struct path above = a->dir; above.len && !find_own(a, &above); path_pop(&above, NULL))
        note_own(a, &above, true);
    return 0;
}

static bool hides_hosts(struct archive_entry *whiteout)
{
    const char *name;
    archive_entry_xattr_reset(whiteout);
    while (archive_entry_xattr_next(whiteout, &name, &(const void *){0}, &(size_t){0}) == 0)
        if (strcmp(name, LAYER_NOT_ON_HOST) == 0)
            return false;
    return true;
}

static int hide(struct applying *a, int dir_fd, struct path *dir, const char *name, struct err *e);

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int hide_contents(struct applying *a, int dir_fd, struct path *dir, struct err *e)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    struct stat st;
    if (!listing || fstat(dir_fd, &st) < 0)
        return store_error(e, "list %.200s in the image", dir->text);
    for (const char *name; (name = dir_next(listing));)
        if (count_entry(a, e) < 0 || hide(a, dir_fd, dir, name, e) < 0)
            return -1;
    traits_set_time(dir_fd, st.st_mtim);
    return 0;
}

/* Removes what earlier layers left at or beneath a name. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int hide(struct applying *a, int dir_fd, struct path *dir, const char *name, struct err *e)
{
    if (path_push(dir, name, e) < 0)
        return -1;
    int status = 0;
    if (find_own(a, dir)) {
        AUTO_FD int fd = dir_open(dir_fd, name);
        status = fd < 0 ? 0 : hide_contents(a, fd, dir, e);
    } else if (dir_remove_tree(dir_fd, name) < 0 ||
               (a->target->on_host && hides_hosts(a->members->entry) &&
                mknodat(dir_fd, name, S_IFCHR, 0) < 0)) {
        status = store_error(e, "delete %.200s from the image", dir->text);
    }
    path_pop(dir, NULL);
    return status;
}

static int apply_whiteout(struct applying *a, const struct path *parent, const char *marker,
                          struct err *e)
{
    const char *name = marker + strlen(LAYER_WHITEOUT);
    bool is_opaque = strcmp(marker, LAYER_OPAQUE) == 0;
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return err_set(e, &ERR_BAD_IMAGE, "the whiteout %.200s names no file", a->members->name);
    if (is_opaque && a->target->on_host)
        return err_set(e, &ERR_BAD_IMAGE,
                       "an image on `host` cannot have the opaque directory %.200s", parent->text);
    if (enter_dir(a, parent, is_opaque || a->target->on_host, e) < 0)
        return e->kind == &ERR_NOT_FOUND ? 0 : -1;
    return is_opaque ? hide_contents(a, a->dir_fd, &a->dir, e)
                     : hide(a, a->dir_fd, &a->dir, name, e);
}

static int clear_name(struct applying *a, const char *name, bool keep_directory, struct err *e)
{
    if (unlinkat(a->dir_fd, name, 0) == 0 || errno == ENOENT ||
        (errno == EISDIR && (keep_directory || dir_remove_tree(a->dir_fd, name) == 0)))
        return 0;
    return store_error(e, "replace %.200s", a->members->name);
}

/* The member's own mode and owner are ignored, because the file may be another tree's too. */
static int apply_hard_link(struct applying *a, const char *name, const char *to, struct err *e)
{
    struct path wanted, found;
    char to_name[NAME_MAX + 1];
    if (path_parse(to, &wanted, e) < 0)
        return -1;
    path_pop(&wanted, to_name);
    AUTO_FD int to_fd = place_open(a->target->top_fd, &wanted, &found, NULL, NULL, e);
    struct path target = found;
    if (to_fd >= 0 && path_push(&target, to_name, e) == 0 && json_is_false(find_own(a, &target)))
        return clear_name(a, name, false, e);
    struct stat st;
    if (to_fd < 0 || fstatat(to_fd, to_name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode) ||
        S_ISCHR(st.st_mode))
        return err_set(e, &ERR_BAD_IMAGE,
                       "the hard link %.200s leads to %.200s, which is no file in the image",
                       a->members->name, to);
    if (strcmp(found.text, a->dir.text) == 0 && strcmp(to_name, name) == 0)
        return 0;
    if (clear_name(a, name, false, e) < 0)
        return -1;
    return linkat(to_fd, to_name, a->dir_fd, name, 0) < 0
               ? store_error(e, "link %.200s", a->members->name)
               : 0;
}

static int apply_member(struct applying *a, struct err *e)
{
    struct members *m = a->members;
    struct path path;
    char name[NAME_MAX + 1];
    if (count_entry(a, e) < 0 || path_parse(m->name, &path, e) < 0)
        return -1;
    const char *linked = archive_entry_hardlink(m->entry);
    mode_t type = linked ? 0 : archive_entry_filetype(m->entry);
    /* The top is always root's, and open to all. */
    if (path.len == 0)
        return S_ISDIR(type) ? 0 : err_set(e, &ERR_BAD_IMAGE, "the image's top is no directory");
    path_pop(&path, name);
    /* AUFS kept its own notes under such names. */
    if (text_starts_with(path.text, LAYER_WHITEOUT LAYER_WHITEOUT))
        return 0;
    if (text_starts_with(name, LAYER_WHITEOUT))
        return apply_whiteout(a, &path, name, e);
    if (enter_dir(a, &path, true, e) < 0)
        return -1;
    path = a->dir;
    if (path_push(&path, name, e) < 0)
        return -1;
    bool is_wanted = S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type) || S_ISFIFO(type);
    note_own(a, &path, is_wanted || linked);
    if (linked)
        return apply_hard_link(a, name, linked, e);
    if (clear_name(a, name, S_ISDIR(type), e) < 0)
        return -1;
    return is_wanted ? layer_file_make(a->target, m, a->dir_fd, name, e) : 0;
}

int layer_apply(struct layer_target *target, struct members *members, struct err *e)
{
    AUTO_JSON json_t *own = json_object();
    struct applying a = {.target = target, .members = members, .own = own, .dir_fd = -1};
    int status;
    while ((status = members_next(members, e)) > 0 && (status = apply_member(&a, e)) == 0)
        continue;
    leave_dir(&a);
    return status;
}
