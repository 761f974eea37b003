#include "image/likeness.h"

#include "base/fd.h"
#include "image/packer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* An overlay invents the st_ino of directories, but lists the real numbers, with a mark of its own
 * in the high bits. A file's ctime moves whenever another tree links to it. */
bool likeness_is_same_file(const struct sighting *a, const struct sighting *b)
{
    return !a->disk && (uint32_t)a->listed_ino == (uint32_t)b->listed_ino &&
           a->st.st_mode == b->st.st_mode && a->st.st_size == b->st.st_size &&
           same_time(a->st.st_mtim, b->st.st_mtim) &&
           (!S_ISDIR(a->st.st_mode) || same_time(a->st.st_ctim, b->st.st_ctim));
}

/* What cannot be read is unlike anything, and whoever then packs it reports why. */
static bool same_content(struct reading *a, struct reading *b)
{
    static uint8_t from_a[64 * 1024], from_b[sizeof from_a];
    for (struct err e;;) {
        ssize_t n = reading_next(a, from_a, sizeof from_a, &e);
        if (n < 0 || reading_next(b, from_b, sizeof from_b, &e) != n ||
            memcmp(from_a, from_b, (size_t)n) != 0)
            return false;
        if (n == 0)
            return true;
    }
}

static bool same_target(const struct sighting *a, const struct sighting *b)
{
    char to_a[PATH_MAX], to_b[PATH_MAX];
    struct err e;
    return sighting_read_link(a, "", to_a, &e) == 0 && sighting_read_link(b, "", to_b, &e) == 0 &&
           strcmp(to_a, to_b) == 0;
}

bool likeness_is_alike(const struct sighting *a, const struct sighting *b)
{
    struct tar_entry x = packer_describe("", &a->st), y = packer_describe("", &b->st);
    if (a->st.st_mode != b->st.st_mode || x.uid != y.uid || x.gid != y.gid || x.size != y.size ||
        (x.type != TAR_DIRECTORY && !same_time(x.mtime, y.mtime)))
        return false;
    if (x.type != TAR_FILE && x.type != TAR_DIRECTORY)
        return x.type != TAR_SYMLINK || same_target(a, b);
    AUTO_READING struct reading from_a = READING_INIT;
    AUTO_READING struct reading from_b = READING_INIT;
    AUTO_BUF struct buf a_xattrs = {0};
    AUTO_BUF struct buf b_xattrs = {0};
    struct err e;
    if (reading_open(&from_a, a, "", &e) < 0 || reading_open(&from_b, b, "", &e) < 0 ||
        reading_xattrs(&from_a, &a_xattrs, &e) < 0 || reading_xattrs(&from_b, &b_xattrs, &e) < 0)
        return false;
    return slice_same(buf_slice(&a_xattrs), buf_slice(&b_xattrs)) &&
           (x.type == TAR_DIRECTORY || same_content(&from_a, &from_b));
}

bool likeness_root_holds(int root_fd, const char *path, struct slice content)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT};
    AUTO_FD int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    AUTO_BUF struct buf held = {.max = content.len + 1};
    ssize_t n = fd < 0 ? -1 : 1;
    while (n > 0)
        n = fd_read_into(fd, &held, KIB(64));
    return n == 0 && slice_same(buf_slice(&held), content);
}
