#include "image/flatten.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "image/layer.h"
#include "image/listing.h"
#include "image/place.h"

#include <fcntl.h>

struct flattening {
    struct packer *packer;
    bool owners_lost;
    struct path path;
};

static bool is_public(const char *name, mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (mode & needed) == needed && !text_starts_with(name, LAYER_WHITEOUT);
}

static int add_contents(struct flattening *f, int tree_fd, int host_fd, struct err *e);

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int add_name(struct flattening *f, int tree_fd, int host_fd, const char *name, struct err *e)
{
    struct stat hosts, st;
    bool in_host = host_fd >= 0 && fstatat(host_fd, name, &hosts, AT_SYMLINK_NOFOLLOW) == 0 &&
                   is_public(name, hosts.st_mode);
    if (tree_fd < 0 && !in_host)
        return 0;
    if (tree_fd < 0)
        st = hosts;
    else if (fstatat(tree_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return err_set(e, &ERR_IO, "look at /%.300s: %m", f->path.text);
    if (!packer_takes(st.st_mode))
        return 0;
    if (tree_fd < 0 || f->owners_lost) {
        st.st_uid = st.st_gid = 0;
        /* They were not meant for root. */
        if (!S_ISDIR(st.st_mode))
            st.st_mode &= ~(mode_t)(S_ISUID | S_ISGID);
    }
    const struct sighting file = {
        .dir_fd = tree_fd < 0 ? host_fd : tree_fd, .name = name, .st = st};
    if (packer_add(f->packer, &file, f->path.text, e) < 0)
        return -1;
    if (!S_ISDIR(st.st_mode))
        return 0;
    AUTO_FD int tree_dir = tree_fd < 0 ? -1 : dir_open(tree_fd, name);
    AUTO_FD int host_dir = in_host ? dir_open(host_fd, name) : -1;
    if (tree_fd < 0 ? host_dir < 0 : tree_dir < 0)
        return err_set(e, &ERR_IO, "cannot open the directory /%.300s", f->path.text);
    return add_contents(f, tree_dir, host_dir, e);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PLACE_MAX_DEPTH
static int add_contents(struct flattening *f, int tree_fd, int host_fd, struct err *e)
{
    AUTO_LISTING struct listing trees = {0};
    AUTO_LISTING struct listing hosts = {0};
    if (listing_read(&trees, tree_fd, f->path.text, e) < 0 ||
        listing_read(&hosts, host_fd, f->path.text, e) < 0)
        return -1;
    for (size_t i = 0; i < trees.count + hosts.count; i++) {
        bool in_tree = i < trees.count;
        const char *name = (in_tree ? trees.entries[i] : hosts.entries[i - trees.count])->d_name;
        if (!in_tree && listing_find(&trees, name))
            continue;
        if (path_push(&f->path, name, e) < 0 ||
            add_name(f, in_tree ? tree_fd : -1, host_fd, name, e) < 0)
            return -1;
        path_pop(&f->path, NULL);
    }
    return 0;
}

int flatten(struct packer *p, int tree_fd, int host_fd, bool owners_lost, struct err *e)
{
    return add_contents(&(struct flattening){p, owners_lost, {"", 0}}, tree_fd, host_fd, e);
}
