#include "guest/steward/gvisor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { PATIENCE_MS = 500, PAUSE_US = 2000 };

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
    char path[32];
    snprintf(path, sizeof path, "%d/statm", pid);
    file_read(proc_fd, path, &statm);
    struct slice rest = buf_slice(&statm), word;
    uint64_t pages = 0;
    slice_split(&rest, ' ', &word); /* its size comes first */
    if (slice_split(&rest, ' ', &word))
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
