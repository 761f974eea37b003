#include "launcher/disk_poll.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_DEPTH = 400, MAX_UNNAMED = 256, SHORTEST_INTERVAL_MS = 25 };

static const uint64_t FAST_WRITER_PER_MS = MIB(2);
static const uint64_t SMALLEST_FILE = KIB(4);
static const int64_t LONGEST_UNMEASURED = SECONDS(5);

static uint64_t host_free(int fd)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) < 0 ? 0 : (uint64_t)disk.f_bfree * disk.f_frsize;
}

void disk_poll_init(struct disk_poll *p, int layer_fd, pid_t guest, struct sandbox *sandbox,
                    uint64_t limit)
{
    /* As if measured long ago: inputs that were copied in count from the first tick. */
    *p = (struct disk_poll){
        .layer_fd = layer_fd, .guest = guest, .sandbox = sandbox, .limit = limit};
    p->host_free = host_free(layer_fd);
    p->measured_at = clock_steady_ms() - LONGEST_UNMEASURED + SECONDS(1);
}

/* What lies too deep to be measured counts as the whole limit, so nothing can hide there. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static uint64_t measure_tree(int dir_fd, int depth, uint64_t limit)
{
    if (depth > MAX_DEPTH)
        return limit;
    uint64_t total = 0;
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        struct stat st;
        if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        uint64_t names = S_ISDIR(st.st_mode) ? 1 : max_u64(st.st_nlink, 1);
        total += max_u64((uint64_t)st.st_blocks * 512 / names, SMALLEST_FILE);
        AUTO_FD int child = S_ISDIR(st.st_mode) ? dir_open(dir_fd, name) : -1;
        if (child >= 0)
            total += measure_tree(child, depth + 1, limit);
    }
    return total;
}

struct unnamed {
    uint64_t bytes;
    size_t count;
    ino_t seen[MAX_UNNAMED];
};

/* Removed but still open, such a file takes space that no directory shows. */
static void add_unnamed_files(pid_t pid, void *context)
{
    struct unnamed *unnamed = context;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    AUTO_DIR DIR *fds = opendir(path);
    for (const char *name; fds && (name = dir_next(fds));) {
        struct stat st;
        char link[10] = "";
        if (fstatat(dirfd(fds), name, &st, 0) < 0 || !S_ISREG(st.st_mode) || st.st_nlink > 0 ||
            readlinkat(dirfd(fds), name, link, sizeof link - 1) < 0 ||
            strncmp(link, "/memfd:", 7) == 0 || strcmp(link, "/dev/shm/") == 0)
            continue;
        size_t i = 0;
        while (i < unnamed->count && unnamed->seen[i] != st.st_ino)
            i++;
        if (i < unnamed->count)
            continue;
        if (unnamed->count < MAX_UNNAMED)
            unnamed->seen[unnamed->count++] = st.st_ino;
        unnamed->bytes += (uint64_t)st.st_blocks * 512;
    }
}

static void measure(struct disk_poll *p)
{
    int64_t began = clock_steady_ms();
    p->host_free = host_free(p->layer_fd);
    struct unnamed unnamed = {0};
    proctree_visit(p->guest, add_unnamed_files, &unnamed);
    p->used = measure_tree(p->layer_fd, 0, p->limit) + unnamed.bytes;
    p->measured_at = clock_steady_ms();
    p->measuring_took = p->measured_at - began;
}

/* Only the soft limit, since a hard one could never be lifted again. */
static void set_file_size_limit(pid_t pid, void *blocked)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_FSIZE, NULL, &limit) < 0)
        return;
    limit.rlim_cur = *(bool *)blocked ? 0 : limit.rlim_max;
    prlimit(pid, RLIMIT_FSIZE, &limit, NULL);
}

/* gVisor's own memory is a file, so the limit must be set inside it. */
static void tell_processes(struct disk_poll *p)
{
    if (p->sandbox) {
        sandbox_block_writes(p->sandbox, p->blocked);
        return;
    }
    set_file_size_limit(p->guest, &p->blocked);
    proctree_visit(p->guest, set_file_size_limit, &p->blocked);
}

static void kill_processes(const struct disk_poll *p)
{
    if (p->sandbox && p->used <= p->end_above)
        sandbox_kill_tree(p->sandbox, 1);
    else
        proctree_signal(p->guest, SIGKILL);
}

static void set_marks(struct disk_poll *p)
{
    p->kill_above = p->used + MIB(64);
    p->end_above = p->used + GIB(1);
}

/* Measuring is slow, but the host's free space shows at once how much the box can have written. */
static bool needs_measuring(const struct disk_poll *p, bool after_command)
{
    int64_t age = clock_steady_ms() - p->measured_at;
    uint64_t free_now = host_free(p->layer_fd);
    uint64_t taken = p->host_free > free_now ? p->host_free - free_now : 0;
    if (p->blocked && !after_command && free_now == p->host_free && age < LONGEST_UNMEASURED)
        return false;
    if (p->blocked || p->used + taken >= p->limit)
        return after_command || age >= 3 * p->measuring_took;
    return !after_command && age >= LONGEST_UNMEASURED && age >= 100 * p->measuring_took;
}

bool disk_poll_check(struct disk_poll *p, bool after_command)
{
    if (!needs_measuring(p, after_command))
        return p->blocked;
    measure(p);
    bool was_blocked = p->blocked;
    p->blocked = p->used >= p->limit;
    if (p->blocked || was_blocked)
        tell_processes(p);
    if (p->kill_above && p->used > p->kill_above)
        kill_processes(p);
    if (!p->blocked)
        p->kill_above = 0;
    else if (was_blocked && !p->kill_above)
        set_marks(p);
    /* Above the mark, only further growth kills, so that commands can still clean up. */
    else if (p->kill_above)
        p->kill_above = max_u64(p->kill_above, p->used);
    return p->blocked;
}

uint64_t disk_poll_interval(const struct disk_poll *p)
{
    uint64_t free_now = host_free(p->layer_fd);
    uint64_t likely = p->used + (p->host_free > free_now ? p->host_free - free_now : 0);
    return max_u64((p->limit - min_u64(likely, p->limit)) / FAST_WRITER_PER_MS,
                   SHORTEST_INTERVAL_MS);
}
