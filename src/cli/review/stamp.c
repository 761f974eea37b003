#include "cli/review/stamp.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int stamp_content(int fd, struct stamp *out)
{
    static uint8_t chunk[KIB(128)];
    struct digester digester = digester_new();
    out->size = 0;
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (got < 0)
            return -1;
        out->size += (uint64_t)got;
        digester_add(&digester, slice_of(chunk, (size_t)got));
    }
    out->digest = digester_finish(&digester);
    return 0;
}

static int stamp_link(int dir_fd, const char *name, struct stamp *out)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir_fd, name, target, sizeof target);
    if (len < 0)
        return -1;
    out->size = (uint64_t)len;
    out->digest = digest_of(slice_of(target, (size_t)len));
    return 0;
}

int stamp_take(int dir_fd, const char *name, struct stamp *out)
{
    struct stat st;
    *out = (struct stamp){0};
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    out->mode = st.st_mode;
    if (S_ISLNK(st.st_mode))
        return stamp_link(dir_fd, name, out);
    if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
        return 0;
    AUTO_FD int fd =
        openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0) {
        out->size = 1;
        return errno == EACCES ? 0 : -1;
    }
    out->mode = st.st_mode;
    if (!S_ISDIR(st.st_mode))
        return S_ISREG(st.st_mode) ? stamp_content(fd, out) : 0;
    AUTO_DIR DIR *listing = dir_list(fd);
    out->size = !listing || dir_next(listing);
    return 0;
}

bool stamp_same_content(const struct stamp *a, const struct stamp *b)
{
    return (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->size == b->size &&
           digest_equals(&a->digest, &b->digest);
}

bool stamp_equals(const struct stamp *a, const struct stamp *b)
{
    return a->mode == b->mode && stamp_same_content(a, b);
}

void stamp_put(struct buf *out, const struct stamp *stamp)
{
    buf_append_uint(out, 4, stamp->mode);
    buf_append_uint(out, 8, stamp->size);
    buf_append(out, &stamp->digest, sizeof stamp->digest);
}

bool stamp_get(struct slice *in, struct stamp *out)
{
    uint64_t mode;
    struct slice digest;
    if (!slice_take_uint(in, 4, &mode) || !slice_take_uint(in, 8, &out->size) ||
        !slice_take(in, sizeof out->digest, &digest))
        return false;
    out->mode = (mode_t)mode;
    memcpy(&out->digest, digest.ptr, digest.len);
    return true;
}

int inside_open(int root_fd, const char *path, size_t len)
{
    AUTO_FREE char *text = len ? mem_format("%.*s", (int)len, path) : mem_strdup(".");
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, root_fd, text, &how, sizeof how);
}

bool inside_is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP;
}

size_t inside_parent_len(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash ? (size_t)(slash - path) : 0;
}

const char *inside_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int inside_open_parent(int root_fd, const char *path)
{
    return inside_open(root_fd, path, inside_parent_len(path, strlen(path)));
}

int inside_stamp(int root_fd, const char *path, struct stamp *out)
{
    AUTO_FD int parent_fd = inside_open_parent(root_fd, path);
    if (parent_fd >= 0)
        return stamp_take(parent_fd, inside_name(path), out);
    *out = (struct stamp){0};
    return inside_is_missing(errno) ? 0 : -1;
}
