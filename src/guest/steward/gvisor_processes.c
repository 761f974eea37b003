#include "guest/steward/gvisor.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

enum { PATIENCE_MS = 500, PAUSE_US = 2000 };

static void read_about(int proc_fd, pid_t pid, const char *name, struct buf *out)
{
    char path[64];
    snprintf(path, sizeof path, "%d/%s", pid, name);
    file_read(proc_fd, path, out);
}

struct cull {
    uint64_t supervisor;
    int signal_number;
    size_t count;
};

static void cull_one(pid_t pid, void *cull)
{
    struct cull *c = cull;
    pid_t supervisor;
    if (brand_of(pid, &supervisor) && (c->supervisor == 1 || c->supervisor == (uint64_t)supervisor))
        c->count += kill(pid, c->signal_number) == 0;
}

void gvisor_kill_tree(int proc_fd, uint64_t pid_in_box)
{
    for (int64_t give_up = clock_steady_ms() + PATIENCE_MS; clock_steady_ms() < give_up;) {
        /* Stopped first, so that none is left to fork into the room that the dead make. */
        struct cull stop = {pid_in_box, SIGSTOP, 0}, end = {pid_in_box, SIGKILL, 0};
        brand_visit_all(proc_fd, cull_one, &stop);
        if (!stop.count)
            return;
        brand_visit_all(proc_fd, cull_one, &end);
        usleep(PAUSE_US);
    }
}

static uint64_t resident_pages(int proc_fd, pid_t pid)
{
    AUTO_BUF struct buf statm = {.max = KIB(1)};
    read_about(proc_fd, pid, "statm", &statm);
    struct slice rest = buf_slice(&statm), word;
    uint64_t pages = 0;
    if (slice_split(&rest, ' ', &word) && slice_split(&rest, ' ', &word))
        slice_to_u64(word, &pages);
    return pages;
}

struct contest {
    int proc_fd;
    pid_t guest, victim;
    uint64_t score;
};

static void weigh(pid_t pid, void *contest)
{
    struct contest *c = contest;
    uint64_t score = pid == c->guest ? 0 : resident_pages(c->proc_fd, pid);
    if (score && brand_of(pid, NULL))
        score += BRAND_CEILING;
    if (score > c->score) {
        c->score = score;
        c->victim = pid;
    }
}

bool gvisor_kill_largest(int proc_fd, int guest)
{
    struct contest contest = {.proc_fd = proc_fd, .guest = guest};
    brand_visit_all(proc_fd, weigh, &contest);
    if (!contest.victim || kill(contest.victim, SIGKILL) < 0)
        return false;
    for (int64_t give_up = clock_steady_ms() + PATIENCE_MS;
         resident_pages(proc_fd, contest.victim) && clock_steady_ms() < give_up;)
        usleep(PAUSE_US);
    return true;
}

struct inspection {
    int proc_fd;
    pid_t holder; /* 0 until one is found */
    char path[PATH_MAX];
};

/* What lives in gVisor's own memory is saved with it, whether or not it has a name. */
static void consider(struct inspection *in, pid_t pid, struct slice path)
{
    static const char *const in_memory[] = {"/dev/", "/proc/", "/memfd:", "/SYSV", "/[aio]"};
    struct slice name;
    char text[PATH_MAX];
    if (in->holder || path.len <= strlen(DELETED) || path.ptr[0] != '/' ||
        !slice_take(&path, path.len - strlen(DELETED), &name) || !slice_equals(path, DELETED) ||
        !slice_to_str(name, text, sizeof text))
        return;
    for (size_t i = 0; i < ARRAY_LEN(in_memory); i++)
        if (strncmp(text, in_memory[i], strlen(in_memory[i])) == 0)
            return;
    in->holder = pid;
    memcpy(in->path, text, sizeof text);
}

static void consider_link(struct inspection *in, pid_t pid, int dir_fd, const char *name)
{
    char path[PATH_MAX];
    ssize_t n = readlinkat(dir_fd, name, path, sizeof path);
    consider(in, pid, slice_of(path, n < 0 ? 0 : (size_t)n));
}

static void inspect(pid_t pid, void *inspection)
{
    struct inspection *in = inspection;
    AUTO_FREE char *number = mem_format("%d", pid);
    AUTO_FD int process = in->holder ? -1 : dir_open(in->proc_fd, number);
    if (process < 0)
        return;
    consider_link(in, pid, process, "cwd");
    consider_link(in, pid, process, "exe");
    AUTO_FD int fds = dir_open(process, "fd");
    AUTO_DIR DIR *listing = fds < 0 ? NULL : dir_list(fds);
    for (const char *name; listing && (name = dir_next(listing));)
        consider_link(in, pid, fds, name);
    AUTO_BUF struct buf maps = {.max = MIB(16)};
    file_read(process, "maps", &maps);
    for (struct slice rest = buf_slice(&maps), line, fields; slice_split(&rest, '\n', &line);) {
        const uint8_t *path = memchr(line.ptr, '/', line.len);
        if (path && slice_take(&line, (size_t)(path - line.ptr), &fields))
            consider(in, pid, line);
    }
}

int gvisor_check_saveable(int proc_fd, struct err *e)
{
    struct inspection in = {.proc_fd = proc_fd};
    brand_visit_all(proc_fd, inspect, &in);
    if (!in.holder)
        return 0;
    AUTO_BUF struct buf comm = {.max = 64};
    read_about(proc_fd, in.holder, "comm", &comm);
    const char *name = buf_str(&comm);
    AUTO_FREE char *holder = mem_format("`%.*s`", (int)strcspn(name, "\n"), name);
    err_set(e, &ERR_CONFLICT, STEWARD_GVISOR_DELETED, holder, in.path);
    return err_remedy(e, STEWARD_GVISOR_DELETED_REMEDY);
}
