#include "pod/meter.h"

#include "base/clock.h"
#include "base/mem.h"
#include "pod/box.h"
#include "pod/disk.h"
#include "pod/processes.h"
#include "walls/rights.h"
#include "walls/usage.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CGROUP "/sys/fs/cgroup/"

enum { BUSY_INTERVAL_MS = 250, READING_INTERVAL_MS = 1000, IDLE_INTERVAL_MS = 2000 };
enum { IDLE_PIDS = 2 }; /* the guest and its spare supervisor */

static struct {
    uint64_t memory, peak_memory, cpu_ms, pids, disk, oom_kills, pids_hits, disk_hits;
} now, told;

static enum { FROM_PROC, FROM_V1, FROM_V2 } source;
static uint64_t pids_limit;
static bool pids_full, disk_full;

static bool read_cgroup(const char *v1, const char *v2, const char *key, uint64_t *out)
{
    return source != FROM_PROC && usage_read(AT_FDCWD, source == FROM_V1 ? v1 : v2, key, out);
}

static bool read_cpu(void)
{
    uint64_t cpu;
    if (!read_cgroup(CGROUP "cpuacct/cpuacct.usage", CGROUP "cpu.stat",
                     source == FROM_V2 ? "usage_usec" : NULL, &cpu))
        return false;
    now.cpu_ms = cpu / (source == FROM_V2 ? 1000 : 1000000);
    return true;
}

static struct process add_up_processes(void)
{
    AUTO_CENSUS struct census census = census_take();
    struct process sum = {0};
    for (size_t i = 0; i < census.count; i++) {
        sum.threads += census.processes[i].threads;
        sum.memory += census.processes[i].memory;
        sum.cpu_ms += census.processes[i].cpu_ms;
    }
    return sum;
}

static void read_memory_and_cpu(void)
{
    if (!read_cpu() || !read_cgroup(CGROUP "memory/memory.usage_in_bytes", CGROUP "memory.current",
                                    NULL, &now.memory)) {
        struct process sum = add_up_processes();
        now.memory = sum.memory;
        now.cpu_ms = max_u64(now.cpu_ms, sum.cpu_ms);
    }
    now.peak_memory = max_u64(now.peak_memory, now.memory);
}

static void read_counts(bool after_command)
{
    read_cgroup(CGROUP "memory/memory.max_usage_in_bytes", CGROUP "memory.peak", NULL,
                &now.peak_memory);
    read_cgroup(CGROUP "memory/memory.oom_control", CGROUP "memory.events", "oom_kill",
                &now.oom_kills);
    usage_count_hit(disk_check(after_command, &now.disk), &disk_full, &now.disk_hits);
}

static void check_pids(void)
{
    if (read_cgroup(CGROUP "pids/pids.current", CGROUP "pids.current", NULL, &now.pids))
        now.pids -= now.pids > 0; /* this one */
    else
        now.pids = add_up_processes().threads;
    bool was_full = pids_full;
    usage_count_hit(now.pids + box_is_under_gvisor() >= pids_limit, &pids_full, &now.pids_hits);
    if (box_is_under_gvisor())
        return;
    if (now.pids > 2 * pids_limit + CGROUP_SPARE_PIDS)
        box_kill_tree(1);
    /* The guest and its supervisors are spared, so that a command can still be run to clean up. */
    if (pids_full || was_full)
        processes_block(RLIMIT_NPROC, pids_full, box_guest());
}

void meter_start(uint64_t most_pids)
{
    pids_limit = most_pids;
    /* The root of a hierarchy has no memory.current, and gVisor's files are not the box's. */
    source = box_is_under_gvisor()                                      ? FROM_PROC
             : access(CGROUP "memory.current", R_OK) == 0               ? FROM_V2
             : access(CGROUP "memory/memory.usage_in_bytes", R_OK) == 0 ? FROM_V1
                                                                        : FROM_PROC;
    read_memory_and_cpu();
    meter_sample();
}

int64_t meter_interval(bool stirred)
{
    return stirred || now.pids > IDLE_PIDS ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS;
}

bool meter_tick(bool stirred)
{
    static int64_t read_at;
    bool is_due = clock_steady_ms() - read_at >= READING_INTERVAL_MS;
    if (is_due || !box_is_under_gvisor())
        check_pids();
    disk_set_idle(is_due && meter_interval(stirred) == IDLE_INTERVAL_MS);
    if (!is_due)
        return false;
    read_at = clock_steady_ms();
    read_memory_and_cpu();
    read_counts(false);
    /* Measuring takes a little of both, which alone is no news. */
    typeof(now) rounded = now;
    if (now.cpu_ms - told.cpu_ms < 10)
        rounded.cpu_ms = told.cpu_ms;
    if (max_u64(now.memory, told.memory) - min_u64(now.memory, told.memory) < KIB(512))
        rounded.memory = told.memory;
    return memcmp(&rounded, &told, sizeof told) != 0;
}

void meter_sample(void)
{
    read_counts(true);
    check_pids();
}

void meter_put(struct buf *message)
{
    told = now;
    msg_put_u64(message, LF_USED_MEMORY, now.memory);
    msg_put_u64(message, LF_PEAK_MEMORY, now.peak_memory);
    msg_put_u64(message, LF_USED_CPU_MS, now.cpu_ms);
    msg_put_u64(message, LF_USED_PIDS, now.pids);
    msg_put_u64(message, LF_USED_DISK, now.disk);
    msg_put_u64(message, LF_OOM_KILLS, now.oom_kills);
    msg_put_u64(message, LF_PIDS_HITS, now.pids_hits);
    msg_put_u64(message, LF_DISK_HITS, now.disk_hits);
}
