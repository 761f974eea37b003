#include "image/place.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "image/store.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

int path_push(struct path *p, const char *name, struct err *e)
{
    size_t len = strlen(name), depth = p->len ? 2 : 1;
    for (size_t i = 0; i < p->len; i++)
        depth += p->text[i] == '/';
    if (len > NAME_MAX || p->len + 1 + len >= sizeof p->text)
        return err_set(e, &ERR_BAD_IMAGE,
                       "a path is longer than %d bytes, or a name than %d: %.100s", PATH_MAX - 1,
                       NAME_MAX, p->len ? p->text : name);
    if (depth > PLACE_MAX_DEPTH)
        return err_set(e, &ERR_BAD_IMAGE, "a path is more than %d levels deep: %.100s",
                       PLACE_MAX_DEPTH, p->text);
    if (p->len)
        p->text[p->len++] = '/';
    memcpy(p->text + p->len, name, len + 1);
    p->len += len;
    return 0;
}

void path_pop(struct path *p, char name[NAME_MAX + 1])
{
    const char *slash = strrchr(p->text, '/'), *last = slash ? slash + 1 : p->text;
    if (name)
        memcpy(name, last, strlen(last) + 1);
    p->len = slash ? (size_t)(slash - p->text) : 0;
    p->text[p->len] = '\0';
}

int path_parse(const char *name, struct path *out, struct err *e)
{
    out->text[out->len = 0] = '\0';
    AUTO_FREE char *copy = mem_strdup(name);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0)
            return err_set(e, &ERR_BAD_IMAGE, "a path leads out of the image: %.200s", name);
        if (*part && strcmp(part, ".") != 0 && path_push(out, part, e) < 0)
            return -1;
    }
    return 0;
}

static int open_plainly(int top_fd, const struct path *p)
{
    struct open_how how = {
        .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
    };
    return (int)syscall(SYS_openat2, top_fd, p->len ? p->text : ".", &how, sizeof how);
}

/* What remains of a walk once `name` has turned out to be a link, or NULL if it is none. */
static char *follow(int dir_fd, const char *name, const char *rest)
{
    char target[PATH_MAX];
    ssize_t n = readlinkat(dir_fd, name, target, sizeof target);
    return n < 0 ? NULL : mem_format("%.*s/%s", (int)n, target, rest ? rest : "");
}

int place_open(int top_fd, const struct path *wanted, struct path *found, place_maker *make,
               void *context, struct err *e)
{
    AUTO_FD int fd = open_plainly(top_fd, wanted);
    *found = *wanted;
    if (fd >= 0)
        return fd_take(&fd);
    found->text[found->len = 0] = '\0';
    fd = open_plainly(top_fd, found);
    AUTO_FREE char *route = mem_strdup(wanted->text);
    unsigned links = 0;
    for (char *rest = route, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        char *detour = follow(fd, name, rest);
        int next;
        if (detour) {
            mem_drop(&route);
            rest = route = detour;
            if (++links > MAX_LINKS)
                return err_set(e, &ERR_BAD_IMAGE, "too many links lead to %.200s", wanted->text);
            if (*detour == '/')
                found->text[found->len = 0] = '\0';
            next = open_plainly(top_fd, found);
        } else if (strcmp(name, "..") == 0) {
            path_pop(found, NULL);
            next = open_plainly(top_fd, found);
        } else {
            if (path_push(found, name, e) < 0)
                return -1;
            next = dir_open(fd, name);
            if (next < 0 && (errno == ENOENT || errno == ENOTDIR)) {
                if (!make)
                    return err_set(e, &ERR_NOT_FOUND, "%.200s is no directory", found->text);
                if (make(context, fd, name, e) < 0)
                    return -1;
                next = dir_open(fd, name);
            }
        }
        fd_drop(&fd);
        fd = next;
    }
    return fd < 0 ? store_error(e, "open %.200s in the image", wanted->text) : fd_take(&fd);
}
