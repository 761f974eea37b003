/* The cgroup that holds a microVM's box: its limits, its freezer and its meters. */
#include "guest/steward/microvm.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/kernel_dirs.h"
#include "walls/machine.h"
#include "walls/rights.h"
#include "walls/usage.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const int64_t FREEZE_PATIENCE = SECONDS(10);

static int cgroup_fd = -1;

/* The kernel's counters run on from the box that this one was made from. */
static struct counts {
    uint64_t cpu_us, oom_kills, peak_memory, peak_pids; /* when this box began */
    uint64_t most_memory_seen, memory_shown, pids_hits, disk_hits;
    bool pids_full, disk_full;
} counts, when_frozen;

static uint64_t read_number(const char *file, const char *key)
{
    uint64_t value = 0;
    usage_read(cgroup_fd, file, key, &value);
    return value;
}

int vm_cgroup_make(struct err *e)
{
    if (file_write(AT_FDCWD, "/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids") < 0 ||
        mkdir(VM_CGROUP, 0755) < 0 || (cgroup_fd = dir_open(AT_FDCWD, VM_CGROUP)) < 0)
        return err_sys(e, "make a cgroup with the memory and pids controllers");
    return 0;
}

int vm_cgroup_limit(const struct box *box, struct err *e)
{
    static uint64_t memory, pids;
    if ((box->memory != memory &&
         file_write(cgroup_fd, "memory.max", "%" PRIu64, box->memory) < 0) ||
        (box->pids != pids &&
         file_write(cgroup_fd, "pids.max", "%" PRIu64, box->pids + CGROUP_SPARE_PIDS) < 0))
        return err_sys(e, "set the box's limits");
    memory = box->memory;
    pids = box->pids;
    return 0;
}

int vm_cgroup_freeze(bool frozen, struct err *e)
{
    if (file_write(cgroup_fd, "cgroup.freeze", "%d", frozen) < 0)
        return err_sys(e, "%s the box's processes", frozen ? "freeze" : "thaw");
    /* One that is late is in the kernel, and stops on its way out. */
    for (int64_t give_up = clock_steady_ms() + FREEZE_PATIENCE;
         frozen && !read_number("cgroup.events", "frozen") && clock_steady_ms() < give_up;)
        usleep(1000);
    /* Read now, so that no fork has to. */
    if (frozen)
        when_frozen = (struct counts){
            .cpu_us = read_number("cpu.stat", "usage_usec"),
            .oom_kills = read_number("memory.events", "oom_kill"),
            .peak_memory = read_number("memory.peak", NULL),
            .peak_pids = read_number("pids.peak", NULL),
        };
    return 0;
}

void vm_cgroup_count_anew(void)
{
    counts = when_frozen;
}

/* A peak cannot be reset, so it is this box's only if it has risen. */
static uint64_t own_peak(const char *file, uint64_t at_start)
{
    uint64_t peak = read_number(file, NULL);
    return peak > at_start ? peak : 0;
}

static void sample_memory(const struct box *box, struct buf *answer)
{
    uint64_t used = read_number("memory.current", NULL);
    counts.most_memory_seen = max_u64(counts.most_memory_seen, used);
    msg_put_u64(answer, LF_USED_MEMORY, used);
    msg_put_u64(answer, LF_PEAK_MEMORY,
                max_u64(counts.most_memory_seen, own_peak("memory.peak", counts.peak_memory)));
    msg_put_u64(answer, LF_OOM_KILLS, read_number("memory.events", "oom_kill") - counts.oom_kills);
    if (used == counts.memory_shown)
        return;
    AUTO_FD int meminfo = open(KERNEL_DIRS_MEMINFO, O_WRONLY | O_CLOEXEC);
    machine_write_meminfo(meminfo, box->memory, used,
                          read_number("memory.stat", "active_file") +
                              read_number("memory.stat", "inactive_file"));
    counts.memory_shown = used;
}

/* Commands meet RLIMIT_NPROC before the cgroup's own limit, so the kernel counts no event. */
static void sample_pids(const struct box *box, struct buf *answer)
{
    uint64_t used = read_number("pids.current", NULL);
    uint64_t peak = counts.pids_hits ? 0 : own_peak("pids.peak", counts.peak_pids);
    usage_count_hit(max_u64(used, peak) >= box->pids, &counts.pids_full, &counts.pids_hits);
    msg_put_u64(answer, LF_USED_PIDS, used);
    msg_put_u64(answer, LF_PIDS_HITS, counts.pids_hits);
}

static void sample_disk(const struct box *box, struct buf *answer)
{
    struct statvfs disk;
    if (fstatvfs(vm_disks_own(), &disk) < 0)
        return;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    usage_count_hit(disk.f_favail == 0 || usage_disk_is_full(box->disk, room), &counts.disk_full,
                    &counts.disk_hits);
    msg_put_u64(answer, LF_USED_DISK, (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    msg_put_u64(answer, LF_DISK_HITS, counts.disk_hits);
}

void vm_cgroup_sample(const struct box *box, struct buf *answer)
{
    if (!box->guest)
        return;
    sample_memory(box, answer);
    sample_pids(box, answer);
    sample_disk(box, answer);
    msg_put_u64(answer, LF_USED_CPU_MS,
                (read_number("cpu.stat", "usage_usec") - counts.cpu_us) / 1000);
}
