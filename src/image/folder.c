#include "image/folder.h"

#include "base/dir.h"
#include "base/fd.h"
#include "image/packer.h"
#include "wire/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MARK "trusted.overlay."

struct marks {
    bool is_opaque, is_unusable;
    char redirect[PATH_MAX];
};

void folder_close(struct folder *f)
{
    listing_free(&f->names);
    listing_free(&f->on_disk);
    fd_drop(&f->fd);
    fd_drop(&f->upper_fd);
    fd_drop(&f->host_fd);
}

bool folder_has_own(const struct folder *f, const char *name)
{
    if (f->roots->disk)
        return listing_find(&f->on_disk, name);
    return f->upper_fd >= 0 &&
           fstatat(f->upper_fd, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

/* It starts at the top, or is one name in the same directory. */
static bool is_redirect(const char *text)
{
    bool is_absolute = *text == '/', has_more = true;
    for (struct slice rest = slice_str(text + is_absolute), name; has_more;) {
        has_more = slice_split(&rest, '/', &name);
        if (!name.len || slice_equals(name, ".") || slice_equals(name, "..") ||
            (has_more && !is_absolute))
            return false;
    }
    return true;
}

static void note_mark(void *context, const char *name, struct slice value)
{
    struct marks *m = context;
    if (strcmp(name, MARK "opaque") == 0)
        m->is_opaque = slice_equals(value, "y");
    else if (strcmp(name, MARK "redirect") == 0)
        m->is_unusable |=
            !slice_to_str(value, m->redirect, sizeof m->redirect) || !is_redirect(m->redirect);
    else if (strcmp(name, MARK "metacopy") == 0)
        m->is_unusable = true;
}

static int read_marks(const struct sighting *s, const char *path, struct marks *out, struct err *e)
{
    *out = (struct marks){0};
    if (ext4_visit_xattrs(s->disk, s->st.st_ino, note_mark, out, e) < 0)
        return -1;
    return out->is_unusable ? err_set(e, &ERR_BAD_DISK,
                                      "/%.300s has marks that hutch's overlay never makes", path)
                            : 0;
}

int folder_sight_in(int dir_fd, const struct dirent *entry, const char *path, struct sighting *out,
                    struct err *e)
{
    *out = (struct sighting){.dir_fd = dir_fd};
    if (!entry)
        return 0;
    out->name = entry->d_name;
    out->listed_ino = entry->d_ino;
    /* An overlay may list a whiteout. */
    if (fstatat(dir_fd, out->name, &out->st, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
        return err_set(e, &ERR_IO, "look at /%.300s: %m", path);
    if (!packer_takes(out->st.st_mode))
        out->st.st_mode = 0;
    return 0;
}

static bool is_public(mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (mode & needed) == needed;
}

/* A microVM was shown only those of the host's files that everyone may read, so no redirect of its
 * kernel's may fetch another. Without root we cannot see their owners. */
static void treat_as_hosts(const struct folder *f, struct sighting *s)
{
    struct stat hosts;
    if (f->host_fd < 0 || fstatat(f->host_fd, s->name, &hosts, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (!is_public(hosts.st_mode) && !is_public(s->st.st_mode))
        s->st.st_mode = 0;
    if (s->st.st_uid == TRAITS_NOBODY)
        s->st.st_uid = s->st.st_gid = 0;
}

int folder_sight(const struct folder *f, const struct dirent *entry, const char *path,
                 struct sighting *out, struct err *e)
{
    if (!entry || !listing_find(&f->on_disk, entry->d_name)) {
        if (folder_sight_in(f->fd, entry, path, out, e) < 0)
            return -1;
        if (entry && f->has_moved)
            treat_as_hosts(f, out);
        return 0;
    }
    *out = (struct sighting){.dir_fd = -1, .name = entry->d_name, .disk = f->roots->disk};
    if (ext4_stat(out->disk, entry->d_ino, &out->st, e) < 0)
        return -1;
    if (!packer_takes(out->st.st_mode))
        out->st.st_mode = 0;
    struct marks marks;
    return S_ISREG(out->st.st_mode) ? read_marks(out, path, &marks, e) : 0;
}

static int list(struct folder *f, const char *path, struct err *e)
{
    if (!f->self.disk)
        return listing_read(&f->names, f->fd, path, e);
    AUTO_LISTING struct listing beneath = {0};
    if (ext4_list(f->self.disk, f->self.st.st_ino, &f->on_disk, e) < 0 ||
        listing_read(&beneath, f->fd, path, e) < 0)
        return -1;
    for (size_t i = 0; i < f->on_disk.count + beneath.count; i++) {
        bool is_own = i < f->on_disk.count;
        const struct dirent *entry =
            is_own ? f->on_disk.entries[i] : beneath.entries[i - f->on_disk.count];
        if (is_own || !listing_find(&f->on_disk, entry->d_name))
            listing_add(&f->names, slice_str(entry->d_name), entry->d_ino);
    }
    listing_sort(&f->names);
    return 0;
}

static int open_beneath(int dir_fd, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return dir_fd < 0 ? -1 : (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
}

/* Goes down one name. Once a folder has moved, what is private on the host is not there. */
static void descend(int dir_fd, int host_fd, const char *name, struct folder *f)
{
    int fd = open_beneath(dir_fd, name), hosts_fd = open_beneath(host_fd, name);
    struct stat st, hosts;
    if (f->has_moved && fd >= 0 && hosts_fd >= 0 &&
        (fstat(fd, &st) < 0 || fstat(hosts_fd, &hosts) < 0 ||
         (!is_public(hosts.st_mode) && !is_public(st.st_mode))))
        fd_drop(&fd);
    fd_drop(&f->fd);
    fd_drop(&f->host_fd);
    f->fd = fd;
    f->host_fd = hosts_fd;
}

static int find_beneath(const struct folder *parent, const char *path, struct folder *f,
                        struct err *e)
{
    struct marks marks = {0};
    if (f->self.disk && read_marks(&f->self, path, &marks, e) < 0)
        return -1;
    if (marks.is_opaque)
        return 0;
    f->has_moved = parent->has_moved || *marks.redirect;
    if (*marks.redirect != '/') {
        descend(parent->fd, parent->host_fd, *marks.redirect ? marks.redirect : f->self.name, f);
        return 0;
    }
    char *rest = marks.redirect + 1;
    descend(f->roots->base_fd, f->roots->host_fd, strsep(&rest, "/"), f);
    while (rest)
        descend(f->fd, f->host_fd, strsep(&rest, "/"), f);
    return 0;
}

int folder_open(const struct folder *parent, const struct sighting *dir, int upper_fd,
                const char *path, struct folder *out, struct err *e)
{
    out->self = *dir;
    out->roots = parent->roots;
    out->upper_fd = upper_fd >= 0 ? upper_fd : open_beneath(parent->upper_fd, dir->name);
    if (!out->roots->disk)
        out->fd = dir_open(parent->fd, dir->name);
    else if (find_beneath(parent, path, out, e) < 0)
        return -1;
    if (!dir->disk && out->fd < 0)
        return err_set(e, &ERR_IO, "cannot open the directory /%.300s", path);
    return list(out, path, e);
}

int folder_open_top(const struct folder_roots *roots, int fd, int upper_fd, struct folder *out,
                    struct err *e)
{
    *out = (struct folder){.fd = fd, .upper_fd = upper_fd, .host_fd = -1, .roots = roots};
    if (!roots->disk)
        return list(out, "", e);
    descend(roots->base_fd, roots->host_fd, ".", out);
    AUTO_LISTING struct listing top = {0};
    if (ext4_list(roots->disk, EXT4_TOP, &top, e) < 0)
        return -1;
    /* A box that never got as far as its overlay has changed nothing. */
    const struct dirent *upper = listing_find(&top, VM_UPPER);
    out->self = (struct sighting){.disk = upper ? roots->disk : NULL,
                                  .st.st_ino = upper ? upper->d_ino : 0};
    return list(out, "", e);
}
