#include "launcher/copy.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 200 };

struct copier {
    const struct copy_options *options;
    int depth;
    dev_t device;
};

static int copy_any(struct copier copier, int from_fd, const char *from, int to_fd, const char *to);

static int copy_link(int from_fd, const char *from, int to_fd, const char *to)
{
    char target[PATH_MAX] = "";
    if (readlinkat(from_fd, from, target, sizeof target - 1) < 0)
        return -1;
    return symlinkat(target, to_fd, to);
}

static int copy_file(int source, int to_fd, const char *to)
{
    AUTO_FD int fd = openat(to_fd, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t n = fd < 0 ? -1 : 1;
    while (n > 0)
        n = sendfile(fd, source, NULL, GIB(1));
    return n < 0 ? -1 : fd_take(&fd);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int copy_directory(struct copier copier, int source, int to_fd, const char *to)
{
    if (++copier.depth > MAX_DEPTH) {
        errno = ELOOP;
        return -1;
    }
    if (mkdirat(to_fd, to, 0700) < 0 && errno != EEXIST)
        return -1;
    AUTO_FD int fd = dir_open(to_fd, to);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(source);
    if (!listing)
        return -1;
    for (const char *name; (name = dir_next(listing));)
        if (copy_any(copier, source, name, fd, name) < 0 && errno != ENOENT)
            return -1;
    return fd_take(&fd);
}

static bool is_wanted(const struct copier *copier, const struct stat *st)
{
    if (S_ISDIR(st->st_mode) && copier->depth > 0 && st->st_dev != copier->device)
        return false;
    mode_t public = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (S_ISDIR(st->st_mode) || S_ISREG(st->st_mode)) &&
           (!copier->options->public_only || (st->st_mode & public) == public);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int copy_any(struct copier copier, int from_fd, const char *from, int to_fd, const char *to)
{
    struct stat st;
    if (fstatat(from_fd, from, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISLNK(st.st_mode))
        return copy_link(from_fd, from, to_fd, to);
    if (!is_wanted(&copier, &st))
        return 0;
    AUTO_FD int source =
        openat(from_fd, from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (source < 0 || fstat(source, &st) < 0)
        return -1;
    if (!is_wanted(&copier, &st)) /* the name has changed hands */
        return 0;
    copier.device = st.st_dev;
    AUTO_FD int made = S_ISDIR(st.st_mode) ? copy_directory(copier, source, to_fd, to)
                                           : copy_file(source, to_fd, to);
    if (made < 0 || fchmod(made, st.st_mode & copier.options->mode_mask) < 0)
        return -1;
    return futimens(made, (const struct timespec[]){st.st_atim, st.st_mtim});
}

int copy_entry(int from_fd, const char *from, int to_fd, const char *to,
               const struct copy_options *options)
{
    return copy_any((struct copier){.options = options}, from_fd, from, to_fd, to);
}
