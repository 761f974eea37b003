/* The merged views tell what there is. A container's raw upper directories only tell where to look:
 * so none of an overlay's own marks, which differ by kernel and by user, need be read. */
#include "image/difference.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "image/folder.h"
#include "image/layer.h"
#include "image/likeness.h"
#include "image/link.h"
#include "image/place.h"
#include "wire/own_files.h"

#include <fcntl.h>
#include <string.h>

#define PACKAGE_DATABASE "var/lib/dpkg"

struct walk {
    struct packer *packer;
    const struct difference *how;
    struct folder_roots roots;
    int uppers_fd;
    struct listing uppers;
    uint64_t names;
    struct path path;
};

/* One directory in each view, or -1 where a view has none. */
struct level {
    struct folder changed;
    int base_fd, host_fd;
    /* Its own entry is written only once it is known to be needed. */
    struct level *parent;
    size_t path_len;
    bool is_written;
    bool is_hutchs; /* with all that is in it */
};

static void level_close(struct level *l)
{
    folder_close(&l->changed);
    fd_drop(&l->base_fd);
    fd_drop(&l->host_fd);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int write_level(struct walk *w, struct level *l, struct err *e)
{
    if (l->is_written)
        return 0;
    if (write_level(w, l->parent, e) < 0)
        return -1;
    l->is_written = true;
    AUTO_FREE char *path = slice_dup(slice_of(w->path.text, l->path_len));
    bool is_users = strncmp(path, "home/", 5) == 0 || text_path_is_within(path, "workspace") ||
                    text_path_is_within(path, "out");
    struct sighting self = l->changed.self;
    if (w->how->owners_lost && l->base_fd >= 0 && !is_users)
        self.st.st_uid = self.st.st_gid = 0;
    return packer_add(w->packer, &self, path, e);
}

static bool exists(int dir_fd, const char *name)
{
    return dir_fd >= 0 && fstatat(dir_fd, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

static int write_whiteout(struct walk *w, struct level *l, const char *name, struct err *e)
{
    /* The launcher cannot tell whether a microVM was shown it, and no container can remove it. */
    if (w->roots.disk && w->roots.host_fd >= 0 &&
        text_path_is_within(PACKAGE_DATABASE, w->path.text))
        return 0;
    AUTO_FREE char *path = mem_format("%.*s%s" LAYER_WHITEOUT "%s", (int)l->path_len, w->path.text,
                                      l->path_len ? "/" : "", name);
    AUTO_BUF struct buf mark = {.max = 100};
    if (w->roots.host_fd >= 0 && !exists(l->host_fd, name))
        tar_put_xattr(&mark, LAYER_NOT_ON_HOST, slice_str("y"));
    struct tar_entry entry = {.type = TAR_FILE, .path = path, .xattrs = buf_slice(&mark)};
    return write_level(w, l, e) < 0 ? -1 : packer_header(w->packer, &entry, e);
}

/* Returns 1 if hutch had a part in the file, which is then dealt with. */
static int write_shared(struct walk *w, struct level *l, const struct sighting *now, struct err *e)
{
    if (own_path_kind(w->path.text) != OWN_SHARED || !S_ISREG(now->st.st_mode) ||
        now->st.st_size > OWN_MAX_FILE)
        return 0;
    AUTO_BUF struct buf content = {.max = OWN_MAX_FILE + 1};
    AUTO_BUF struct buf rest = {.max = OWN_MAX_FILE + 1};
    AUTO_READING struct reading file = READING_INIT;
    size_t size = (size_t)now->st.st_size;
    ssize_t n = reading_open(&file, now, w->path.text, e) < 0
                    ? -1
                    : reading_next(&file, buf_reserve(&content, size + 1), size, e);
    if (n < 0)
        return -1;
    content.len = (size_t)n;
    if (!own_part_undo(w->path.text, buf_slice(&content), &rest))
        return 0;
    if (rest.len == 0 || likeness_root_holds(w->roots.base_fd, w->path.text, buf_slice(&rest)))
        return 1;
    struct tar_entry entry = packer_describe(w->path.text, &now->st);
    if (write_level(w, l, e) < 0 || packer_member(w->packer, entry, buf_slice(&rest), e) < 0)
        return -1;
    return 1;
}

/* The name of the upper directory that starts at the current path or, failing that, beneath it. */
static const char *find_upper(const struct walk *w, bool *starts_here)
{
    const char *beneath = NULL;
    *starts_here = false;
    for (size_t i = 0; i < w->uppers.count; i++) {
        const char *name = w->uppers.entries[i]->d_name;
        AUTO_FREE char *path = mem_strdup(name + 1);
        for (char *at = path; (at = strchr(at, SUBJECT_SLASH));)
            *at = '/';
        *starts_here = strcmp(path, w->path.text) == 0;
        if (*starts_here)
            return name;
        if (text_path_is_within(path, w->path.text))
            beneath = name;
    }
    return beneath;
}

static int open_in(int dir_fd, const char *name)
{
    return dir_fd < 0 ? -1 : dir_open(dir_fd, name);
}

static int compare_level(struct walk *w, struct level *l, struct err *e);

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int compare_directory(struct walk *w, struct level *parent, const struct sighting *now,
                             const struct sighting *before, struct err *e)
{
    bool is_mounted;
    const char *upper = find_upper(w, &is_mounted);
    /* One that is in no upper directory may still have come here within one that was renamed. */
    if (!upper && !folder_has_own(&parent->changed, now->name) &&
        likeness_is_same_file(now, before))
        return 0;
    __attribute__((cleanup(level_close))) struct level l = {
        .changed = FOLDER_INIT,
        .base_fd = open_in(parent->base_fd, now->name),
        .host_fd = open_in(parent->host_fd, now->name),
        .parent = parent,
        .path_len = w->path.len,
        .is_hutchs = parent->is_hutchs || own_path_kind(w->path.text) == OWN_ALWAYS,
    };
    if (S_ISDIR(before->st.st_mode) && l.base_fd < 0)
        return err_set(e, &ERR_IO, "cannot open the directory /%.300s", w->path.text);
    if (folder_open(&parent->changed, now, is_mounted ? dir_open(w->uppers_fd, upper) : -1,
                    w->path.text, &l.changed, e) < 0)
        return -1;
    bool is_ours = is_mounted ||
                   own_directory(w->path.text, &now->st, &before->st, l.changed.names.count == 0);
    bool is_wanted = w->how->only_own ? !is_mounted && (is_ours || l.is_hutchs) : !is_ours;
    if (is_wanted && !likeness_is_alike(now, before) && write_level(w, &l, e) < 0)
        return -1;
    return compare_level(w, &l, e);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int compare_name(struct walk *w, struct level *l, const struct dirent *listed,
                        const struct dirent *listed_before, struct err *e)
{
    struct sighting now, before;
    enum own_kind kind = l->is_hutchs ? OWN_ALWAYS : own_path_kind(w->path.text);
    bool only_own = w->how->only_own;
    if (kind == OWN_ALWAYS && !only_own)
        return 0;
    if (folder_sight(&l->changed, listed, w->path.text, &now, e) < 0 ||
        folder_sight_in(l->base_fd < 0 ? l->host_fd : l->base_fd, listed_before, w->path.text,
                        &before, e) < 0)
        return -1;
    if (!now.st.st_mode)
        return before.st.st_mode && !only_own ? write_whiteout(w, l, before.name, e) : 0;
    if (l->base_fd < 0)
        before.st.st_mode = 0;
    /* A microVM sees root as the owner of what, without root, we see as the caller's or nobody's.
     */
    if (now.disk && (w->how->owners_lost || before.st.st_uid == TRAITS_NOBODY) &&
        now.st.st_uid == 0 && now.st.st_gid == 0)
        before.st.st_uid = before.st.st_gid = 0;
    if (text_starts_with(now.name, LAYER_WHITEOUT) && !likeness_is_same_file(&now, &before)) {
        err_set(e, &ERR_INVALID, "an image cannot hold /%.300s: that name marks a deletion",
                w->path.text);
        return err_remedy(e, "Rename or remove it in the box.");
    }
    if (S_ISDIR(now.st.st_mode))
        return compare_directory(w, l, &now, &before, e);
    if (only_own && kind != OWN_ALWAYS && kind != OWN_SHARED)
        return 0;
    bool is_upper = folder_has_own(&l->changed, now.name);
    if ((!is_upper && likeness_is_same_file(&now, &before)) ||
        ((!is_upper || now.st.st_nlink == 1) && likeness_is_alike(&now, &before)))
        return 0;
    int shared = only_own ? 0 : write_shared(w, l, &now, e);
    if (shared != 0)
        return shared < 0 ? -1 : 0;
    if (w->how->max_size && w->packer->size + (uint64_t)now.st.st_size > w->how->max_size)
        return err_set(e, &ERR_TOO_LARGE,
                       "with /%.300s, the changes are far larger than the box's disk",
                       w->path.text);
    return write_level(w, l, e) < 0 ? -1 : packer_add(w->packer, &now, w->path.text, e);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int compare_level(struct walk *w, struct level *l, struct err *e)
{
    const struct listing now = l->changed.names;
    AUTO_LISTING struct listing before = {0};
    /* A tree cannot make a directory opaque. Where an earlier layer deleted one of the host's and
     * this one makes it again, the host's files must each be deleted anew. */
    if (listing_read(&before, l->base_fd < 0 ? l->host_fd : l->base_fd, w->path.text, e) < 0)
        return -1;
    for (size_t i = 0; i < before.count + now.count; i++) {
        bool is_old = i < before.count;
        const struct dirent *entry = is_old ? before.entries[i] : now.entries[i - before.count];
        if (is_old && listing_find(&now, entry->d_name))
            continue;
        if (link_progress(w->packer->what, w->packer->size, 0, e) < 0)
            return -1;
        if (w->how->max_names && ++w->names > w->how->max_names)
            return err_set(e, &ERR_TOO_LARGE, "the box's changes have too many names for an image");
        if (path_push(&w->path, entry->d_name, e) < 0)
            return err_remedy(e, "Move or remove it in the box.");
        if (compare_name(w, l, is_old ? NULL : entry, listing_find(&before, entry->d_name), e) < 0)
            return -1;
        path_pop(&w->path, NULL);
    }
    return 0;
}

int difference_pack(struct packer *p, const struct difference *how, struct err *e)
{
    AUTO_FD int uppers_fd = dir_open(AT_FDCWD, SUBJECT_UPPERS);
    __attribute__((cleanup(level_close))) struct level top = {
        .changed = FOLDER_INIT,
        .base_fd = dir_open(AT_FDCWD, SUBJECT_BASE),
        .host_fd = dir_open(AT_FDCWD, SUBJECT_HOST),
        .is_written = true,
    };
    AUTO_FD int changed_fd = how->disk ? -1 : dir_open(AT_FDCWD, SUBJECT_CHANGED);
    if (top.base_fd < 0 || (!how->disk && (uppers_fd < 0 || changed_fd < 0)))
        return err_sys(e, "open the box's files");
    struct walk w = {.packer = p,
                     .how = how,
                     .roots = {how->disk, top.base_fd, top.host_fd},
                     .uppers_fd = uppers_fd};
    int upper_fd = open_in(uppers_fd, (const char[]){SUBJECT_SLASH, '\0'});
    int status = folder_open_top(&w.roots, fd_take(&changed_fd), upper_fd, &top.changed, e) < 0 ||
                         listing_read(&w.uppers, uppers_fd, "", e) < 0
                     ? -1
                     : compare_level(&w, &top, e);
    listing_free(&w.uppers);
    return status;
}
