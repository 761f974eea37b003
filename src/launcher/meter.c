#include "launcher/meter.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"
#include "launcher/quota.h"
#include "walls/machine.h"
#include "walls/usage.h"
#include "wire/msg.h"

#include <malloc.h>
#include <string.h>
#include <sys/statvfs.h>

static const int64_t TICK = SECONDS(1), DOZING_TICK = SECONDS(12), SLEEPING_TICK = SECONDS(600);
enum { TICKS_BEFORE_DOZING = 2, IDLE_PIDS = 2 }; /* the guest and a supervisor that waits */

/* A keeper must not be late for its deadline, nor a result for its command. */
static const int64_t TICK_PATIENCE = 250, SAMPLE_PATIENCE = SECONDS(2);

static bool read_cpu(const struct meter *m, uint64_t *ms)
{
    const struct cgroup *cgroup = &m->launch->cgroup;
    uint64_t cpu;
    if (!(cgroup->v2 ? cgroup_read(cgroup, CGROUP_CPUACCT, "cpu.stat", "usage_usec", &cpu)
                     : cgroup_read(cgroup, CGROUP_CPUACCT, "cpuacct.usage", NULL, &cpu)))
        return false;
    *ms = cpu / (cgroup->v2 ? 1000 : 1000000) - m->cpu_ms_before;
    return true;
}

static bool has_files_here(const struct meter *m)
{
    return m->launch->spec.walls != WALLS_MICROVM;
}

int meter_init(struct meter *m, const struct launch *launch, const struct started *box,
               struct sandbox *sandbox, struct err *e)
{
    *m = (struct meter){.launch = launch, .box = box, .sandbox = sandbox, .counters_fd = -1};
    m->now.memory = m->now.peak_memory = m->now.cpu_ms = METER_UNKNOWN;
    m->now.pids = m->now.disk = METER_UNKNOWN;
    if (sandbox)
        read_cpu(m, &m->cpu_ms_before);
    if (!has_files_here(m))
        return 0;
    if (launch->layer.kind == STORAGE_DIRECTORY)
        disk_poll_init(&m->disk_poll, launch->layer.fd, box->guest, sandbox,
                       launch->spec.limits.disk);
    if (launch->layer.kind == STORAGE_POOL)
        m->counters_fd = quota_open_counters(launch->layer.fd);
    if (launch->layer.kind == STORAGE_POOL && m->counters_fd < 0)
        return err_sys(e, "find the box's quota in /sys");
    return 0;
}

static void read_oom_kills(const struct cgroup *cgroup, uint64_t *count)
{
    cgroup_read(cgroup, CGROUP_MEMORY, cgroup->v2 ? "memory.events" : "memory.oom_control",
                "oom_kill", count);
}

static void read_memory_peak(struct meter *m)
{
    const struct cgroup *cgroup = &m->launch->cgroup;
    read_oom_kills(cgroup, &m->now.oom_kills);
    cgroup_read(cgroup, CGROUP_MEMORY, cgroup->v2 ? "memory.peak" : "memory.max_usage_in_bytes",
                NULL, &m->now.peak_memory);
}

static void read_memory_and_cpu(struct meter *m)
{
    const struct cgroup *cgroup = &m->launch->cgroup;
    uint64_t active = 0, inactive = 0;
    read_cpu(m, &m->now.cpu_ms);
    if (!cgroup_read(cgroup, CGROUP_MEMORY, cgroup->v2 ? "memory.current" : "memory.usage_in_bytes",
                     NULL, &m->now.memory) ||
        m->now.memory == m->memory_shown)
        return;
    cgroup_read(cgroup, CGROUP_MEMORY, "memory.stat", "active_file", &active);
    cgroup_read(cgroup, CGROUP_MEMORY, "memory.stat", "inactive_file", &inactive);
    machine_write_meminfo(m->box->meminfo_fd, m->launch->spec.limits.memory, m->now.memory,
                          active + inactive);
    m->memory_shown = m->now.memory;
}

/* Commands meet RLIMIT_NPROC before the cgroup's own limit, so the kernel counts no event. */
static void read_pids(struct meter *m)
{
    const struct cgroup *cgroup = &m->launch->cgroup;
    uint64_t limit = m->launch->spec.limits.pids, peak = 0;
    if (!cgroup_read(cgroup, CGROUP_PIDS, "pids.current", NULL, &m->now.pids))
        m->now.pids = 1 + proctree_signal(m->box->guest, 0);
    if (m->now.pids_hits == 0)
        cgroup_read(cgroup, CGROUP_PIDS, "pids.peak", NULL, &peak);
    /* Rootless, the keeper has the commands' uid, and counts against them too. */
    usage_count_hit(max_u64(m->now.pids, peak) + !m->launch->host->privileged >= limit,
                    &m->pids_full, &m->now.pids_hits);
}

static bool read_quota(struct meter *m)
{
    uint64_t written = 0, pending = 0, limit = m->launch->spec.limits.disk;
    file_read_u64(m->counters_fd, "referenced", &written);
    /* What a snapshot has raised the quota by no longer counts. */
    uint64_t quota = limit;
    file_read_u64(m->counters_fd, "max_referenced", &quota);
    written -= min_u64(written, quota - min_u64(quota, limit));
    file_read_u64(m->counters_fd, "rsv_data", &pending);
    m->now.disk = min_u64(written + pending, limit);
    file_read_u64(m->counters_fd, "rsv_meta_pertrans", &pending);
    return usage_disk_is_full(limit, limit - min_u64(m->now.disk + pending, limit));
}

static bool read_file_system(struct meter *m)
{
    struct statvfs disk;
    if (fstatvfs(m->box->root_fd, &disk) < 0)
        return false;
    m->now.disk = (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
    return disk.f_favail == 0 ||
           usage_disk_is_full(m->launch->spec.limits.disk, (uint64_t)disk.f_bavail * disk.f_frsize);
}

static void read_disk(struct meter *m, bool after_command)
{
    bool full = false;
    switch (m->launch->layer.kind) {
    case STORAGE_POOL:
        full = read_quota(m);
        break;
    case STORAGE_IMAGE:
    case STORAGE_MEMORY:
        full = read_file_system(m);
        break;
    case STORAGE_DIRECTORY:
        full = disk_poll_check(&m->disk_poll, after_command);
        m->now.disk = m->disk_poll.used;
        break;
    }
    usage_count_hit(full, &m->disk_full, &m->now.disk_hits);
}

static void read_sandbox(struct meter *m, bool after_command)
{
    AUTO_BUF struct buf usage = WARDEN_MESSAGE;
    sandbox_sample(m->sandbox, after_command ? SAMPLE_PATIENCE : TICK_PATIENCE, !after_command,
                   &usage);
    struct slice told = buf_slice(&usage);
    m->now.memory = m->sandbox->on_disk ? 0 : msg_get_u64(told, LF_USED_MEMORY, m->now.memory);
    m->now.peak_memory = msg_get_u64(told, LF_PEAK_MEMORY, m->now.peak_memory);
    m->now.pids = msg_get_u64(told, LF_USED_PIDS, m->now.pids);
    m->inner_oom_kills = msg_get_u64(told, LF_OOM_KILLS, m->inner_oom_kills);
    uint64_t by_cgroup = 0, by_warden = m->sandbox->line.last_words.kind == &ERR_LIMIT;
    read_oom_kills(&m->launch->cgroup, &by_cgroup);
    m->now.oom_kills = m->inner_oom_kills + by_cgroup + by_warden;
    m->now.pids_hits = msg_get_u64(told, LF_PIDS_HITS, m->now.pids_hits);
    if (!read_cpu(m, &m->now.cpu_ms))
        m->now.cpu_ms = msg_get_u64(told, LF_USED_CPU_MS, m->now.cpu_ms);
    if (has_files_here(m)) {
        read_disk(m, after_command);
        return;
    }
    m->now.disk = msg_get_u64(told, LF_USED_DISK, m->now.disk);
    m->now.disk_hits = msg_get_u64(told, LF_DISK_HITS, m->now.disk_hits);
}

void meter_sample(struct meter *m, bool thorough)
{
    if (m->sandbox) {
        read_sandbox(m, true);
        return;
    }
    read_memory_peak(m);
    read_disk(m, true);
    if (thorough || m->launch->cgroup.fd[CGROUP_PIDS] >= 0)
        read_pids(m);
}

bool meter_tick(struct meter *m)
{
    __typeof__(m->now) before = m->now;
    if (m->sandbox) {
        read_sandbox(m, false);
    } else {
        read_disk(m, false);
        read_memory_peak(m);
        read_memory_and_cpu(m);
        read_pids(m);
    }
    bool has_changed = memcmp(&before, &m->now, sizeof before) != 0;
    m->still_ticks = has_changed ? 0 : m->still_ticks + 1;
    if (m->still_ticks == TICKS_BEFORE_DOZING)
        malloc_trim(0);
    return has_changed;
}

/* Only where the kernel enforces every limit, so that a process which passes for the supervisor or
 * the guest gains nothing by it. */
static bool may_doze(const struct meter *m)
{
    return m->still_ticks >= TICKS_BEFORE_DOZING && !m->sandbox && m->now.pids <= IDLE_PIDS &&
           m->launch->layer.kind != STORAGE_DIRECTORY && m->now.cpu_ms != METER_UNKNOWN;
}

int64_t meter_interval(const struct meter *m)
{
    if (may_doze(m))
        return m->now.pids == IDLE_PIDS ? DOZING_TICK : SLEEPING_TICK;
    if (m->launch->layer.kind != STORAGE_DIRECTORY || !has_files_here(m))
        return TICK;
    return (int64_t)min_u64((uint64_t)TICK, disk_poll_interval(&m->disk_poll));
}

void meter_put(const struct meter *m, struct buf *message)
{
    const struct {
        uint8_t tag;
        uint64_t value;
    } fields[] = {
        {LF_USED_MEMORY, m->now.memory},  {LF_PEAK_MEMORY, m->now.peak_memory},
        {LF_USED_CPU_MS, m->now.cpu_ms},  {LF_USED_PIDS, m->now.pids},
        {LF_USED_DISK, m->now.disk},      {LF_OOM_KILLS, m->now.oom_kills},
        {LF_PIDS_HITS, m->now.pids_hits}, {LF_DISK_HITS, m->now.disk_hits},
    };
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (fields[i].value != METER_UNKNOWN)
            msg_put_u64(message, fields[i].tag, fields[i].value);
}
