#include "tree/beneath.h"

#include "base/dir.h"
#include "base/fd.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OPEN_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

int beneath_parse(const char *name, struct beneath_path *out, struct err *e)
{
    struct slice rest = slice_str(name), part;
    assert(rest.len < sizeof out->text);
    if (name[0] == '/')
        return err_set(e, &ERR_ESCAPE, "the archive has an absolute name: %s", name);
    size_t len = 0;
    out->parent_len = 0;
    out->name = out->text;
    while (rest.len) {
        slice_split(&rest, '/', &part);
        if (slice_equals(part, ".."))
            return err_set(e, &ERR_ESCAPE, "the archive has a name with '..': %s", name);
        if (part.len == 0 || slice_equals(part, "."))
            continue;
        out->parent_len = len;
        if (len)
            out->text[len++] = '/';
        out->name = memcpy(out->text + len, part.ptr, part.len);
        len += part.len;
    }
    out->text[len] = '\0';
    return 0;
}

static int open_child(int parent_fd, const char *name, uint64_t *made)
{
    int fd = dir_open_as(parent_fd, name, O_PATH);
    if (fd >= 0 || errno != ENOENT || !made)
        return fd;
    if (mkdirat(parent_fd, name, 0755) < 0 && errno != EEXIST)
        return -1;
    ++*made;
    return dir_open_as(parent_fd, name, O_PATH);
}

static int explain(int parent_fd, const char *name, const char *path, struct err *e)
{
    int failure = errno;
    struct stat st;
    if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode))
        return err_set(e, &ERR_ESCAPE, "a name passes through the symbolic link %s", path);
    errno = failure;
    return err_file(e, "cannot use the directory %s", path);
}

static int walk(int root_fd, char *path, uint64_t *made, struct err *e)
{
    AUTO_FD int current = -1;
    for (char *name = path;;) {
        char *slash = strchr(name, '/');
        if (slash)
            *slash = '\0';
        int parent_fd = current < 0 ? root_fd : current;
        int child = open_child(parent_fd, name, made);
        if (child < 0)
            return explain(parent_fd, name, path, e);
        if (!slash)
            return child;
        fd_drop(&current);
        current = child;
        *slash = '/';
        name = slash + 1;
    }
}

int beneath_open(int root_fd, struct slice path, uint64_t *made, struct err *e)
{
    char text[TAR_MAX_PATH + 1] = ".";
    if (path.len && !slice_to_str(path, text, sizeof text))
        return err_set(e, &ERR_INTERNAL, "a path was not parsed before it was opened");
    /* One call does the usual case. The walk is as strict, and can tell which name is at fault. */
    struct open_how how = {.flags = OPEN_FLAGS, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, text, &how, sizeof how);
    return fd >= 0 ? fd : walk(root_fd, text, made, e);
}
