/* What would make a checkpoint fail, and so lose the box. */
#include "guest/steward/gvisor.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "guest/brand.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define EPOLL "anon_inode:[eventpoll]"
#define SOCKET "socket:["

struct inspection {
    int proc_fd;
    struct buf tcp_tables; /* empty where epolls do no harm */
    pid_t culprit;         /* 0 until one is found */
    /* Of the culprit, or else of the process that is being looked at. */
    char deleted[PATH_MAX];
    bool has_epoll, has_tcp;
};

/* What lives in gVisor's own memory is saved with it, whether or not it has a name. */
static void consider_path(struct inspection *in, struct slice path)
{
    static const char *const in_memory[] = {"/dev/", "/proc/", "/memfd:", "/SYSV", "/[aio]"};
    struct slice name;
    char text[PATH_MAX];
    if (path.len <= strlen(DELETED) || path.ptr[0] != '/' ||
        !slice_take(&path, path.len - strlen(DELETED), &name) || !slice_equals(path, DELETED) ||
        !slice_to_str(name, text, sizeof text))
        return;
    for (size_t i = 0; i < ARRAY_LEN(in_memory); i++)
        if (text_starts_with(text, in_memory[i]))
            return;
    memcpy(in->deleted, text, sizeof text);
}

static bool is_tcp(struct inspection *in, const char *link)
{
    if (!text_starts_with(link, SOCKET))
        return false;
    const char *number = link + strlen(SOCKET);
    AUTO_FREE char *column = mem_format(" %.*s ", (int)strcspn(number, "]"), number);
    return strstr(buf_str(&in->tcp_tables), column);
}

static void consider_link(struct inspection *in, int dir_fd, const char *name)
{
    char link[PATH_MAX] = "";
    if (readlinkat(dir_fd, name, link, sizeof link - 1) < 0)
        return;
    consider_path(in, slice_str(link));
    in->has_epoll = in->has_epoll || strcmp(link, EPOLL) == 0;
    in->has_tcp = in->has_tcp || is_tcp(in, link);
}

static void inspect(pid_t pid, void *inspection)
{
    struct inspection *in = inspection;
    AUTO_FREE char *number = mem_format("%d", pid);
    AUTO_FD int process = in->culprit ? -1 : dir_open(in->proc_fd, number);
    if (process < 0)
        return;
    in->has_epoll = in->has_tcp = false;
    consider_link(in, process, "cwd");
    consider_link(in, process, "exe");
    AUTO_FD int fds = dir_open(process, "fd");
    AUTO_DIR DIR *listing = fds < 0 ? NULL : dir_list(fds);
    for (const char *name; listing && (name = dir_next(listing));)
        consider_link(in, fds, name);
    AUTO_BUF struct buf maps = {.max = MIB(16)};
    file_read(process, "maps", &maps);
    for (struct slice rest = buf_slice(&maps), line, fields; slice_split(&rest, '\n', &line);) {
        const uint8_t *path = memchr(line.ptr, '/', line.len);
        if (path && slice_take(&line, (size_t)(path - line.ptr), &fields))
            consider_path(in, line);
    }
    if (*in->deleted || (in->has_epoll && in->has_tcp))
        in->culprit = pid;
}

int gvisor_check_saveable(int proc_fd, bool no_epoll, struct err *e)
{
    struct inspection in = {.proc_fd = proc_fd, .tcp_tables = {.max = MIB(16)}};
    if (no_epoll) {
        file_read(proc_fd, "net/tcp", &in.tcp_tables);
        file_read(proc_fd, "net/tcp6", &in.tcp_tables);
    }
    brand_visit_all(proc_fd, inspect, &in);
    buf_free(&in.tcp_tables);
    if (!in.culprit)
        return 0;
    AUTO_BUF struct buf comm = {.max = 64};
    AUTO_FREE char *path = mem_format("%d/comm", in.culprit);
    file_read(proc_fd, path, &comm);
    const char *name = buf_str(&comm);
    AUTO_FREE char *holder = mem_format("`%.*s`", (int)strcspn(name, "\n"), name);
    if (*in.deleted) {
        err_set(e, &ERR_CONFLICT, STEWARD_GVISOR_DELETED, holder, in.deleted);
        return err_remedy(e, STEWARD_GVISOR_DELETED_REMEDY);
    }
    err_set(e, &ERR_CONFLICT, "this runsc cannot save the box while %s uses epoll and TCP", holder);
    return err_remedy(e, "Install runsc 20240729 or later, stop that program first, or use "
                         "--files-only.");
}
