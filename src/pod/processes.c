#include "pod/processes.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum { STATE = 3, PARENT, FIRST_TIME = 14, LAST_TIME = 17, THREADS = 20, RESIDENT = 24 };
enum { MS_PER_TICK = 10, STOP_PATIENCE_MS = 1000, STOP_PAUSE_US = 200 };

static struct census before_stop;
static bool stopped;

static bool read_process(pid_t pid, struct process *out)
{
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    text[len < 0 ? 0 : len] = '\0';
    /* The name, in brackets, may hold anything. */
    const char *after_name = strrchr(text, ')');
    if (!after_name || strlen(after_name) < 3)
        return false;
    *out = (struct process){.pid = pid, .state = after_name[2]};
    struct slice rest = slice_str(after_name + 2), word;
    for (int field = STATE; field <= RESIDENT && slice_split(&rest, ' ', &word); field++) {
        uint64_t value = 0;
        slice_to_u64(word, &value);
        if (field == PARENT)
            out->parent = (pid_t)value;
        else if (field >= FIRST_TIME && field <= LAST_TIME)
            out->cpu_ms += value * MS_PER_TICK;
        else if (field == THREADS)
            out->threads = max_u64(value, 1);
        else if (field == RESIDENT)
            out->memory = value * (uint64_t)getpagesize();
    }
    return true;
}

static int by_pid(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

struct census census_take(void)
{
    struct census census = {0};
    size_t capacity = 0;
    AUTO_DIR DIR *listing = opendir("/proc");
    for (const char *name; listing && (name = dir_next(listing));) {
        uint64_t pid;
        if (!slice_to_u64(slice_str(name), &pid) || pid == 1)
            continue;
        if (census.count == capacity) {
            capacity = 2 * capacity + 16;
            census.processes = mem_resize(census.processes, capacity, sizeof *census.processes);
        }
        census.count += read_process((pid_t)pid, &census.processes[census.count]);
    }
    if (census.count)
        qsort(census.processes, census.count, sizeof *census.processes, by_pid);
    return census;
}

void census_free(struct census *census)
{
    free(census->processes);
    *census = (struct census){0};
}

static const struct process *census_find(const struct census *census, pid_t pid)
{
    const struct process key = {.pid = pid};
    return census->count ? bsearch(&key, census->processes, census->count, sizeof key, by_pid)
                         : NULL;
}

void processes_block(int resource, bool blocked, pid_t spared)
{
    AUTO_CENSUS struct census census = census_take();
    for (size_t i = 0; i < census.count; i++) {
        const struct process *p = &census.processes[i];
        struct rlimit limit;
        if (p->pid == spared || p->parent == spared || prlimit(p->pid, resource, NULL, &limit) < 0)
            continue;
        limit.rlim_cur = blocked ? 0 : limit.rlim_max;
        prlimit(p->pid, resource, &limit, NULL);
    }
}

/* One that is slow to stop is in a system call, and will run none of its own code after it. */
static void await_stop(pid_t pid, int64_t give_up)
{
    struct process now;
    while (read_process(pid, &now) && !strchr("TtZX", now.state) && clock_steady_ms() < give_up)
        usleep(STOP_PAUSE_US);
}

void processes_stop(void)
{
    if (stopped) {
        kill(-1, SIGSTOP);
        return;
    }
    stopped = true;
    before_stop = census_take();
    int64_t give_up = clock_steady_ms() + STOP_PATIENCE_MS;
    /* A parent goes before its children, so that a shell does not see its jobs stop. */
    for (size_t i = 0; i < before_stop.count; i++) {
        const struct process *p = &before_stop.processes[i];
        if (p->parent > 1 && kill(p->parent, SIGSTOP) == 0)
            await_stop(p->parent, give_up);
        kill(p->pid, SIGSTOP);
    }
    kill(-1, SIGSTOP);
    AUTO_CENSUS struct census after = census_take();
    for (size_t i = 0; i < after.count; i++)
        await_stop(after.processes[i].pid, give_up);
}

void processes_continue(void)
{
    if (!stopped)
        return;
    AUTO_CENSUS struct census census = census_take();
    for (size_t i = census.count; i-- > 0;) {
        const struct process *before = census_find(&before_stop, census.processes[i].pid);
        if (!before || before->state != 'T')
            kill(census.processes[i].pid, SIGCONT);
    }
    census_free(&before_stop);
    stopped = false;
}

bool processes_are_stopped(void)
{
    return stopped;
}
