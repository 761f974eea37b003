#include "pod/disk.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/units.h"
#include "loop/loop.h"
#include "pod/box.h"
#include "pod/places.h"
#include "pod/processes.h"
#include "walls/usage.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

enum {
    SLICE_MS = 2,
    AFTER_COMMAND_MS = 100,
    SHORTEST_INTERVAL_MS = 25,
    LONGEST_INTERVAL_MS = 1000
};

static const uint64_t FAST_WRITER_PER_MS = MIB(2), KILL_MARGIN = MIB(64);
static const int64_t LONGEST_UNCOUNTED = SECONDS(5);

static struct {
    uint64_t limit, used;
    bool has_size;
    struct task task;
    bool counting, blocked, idle;
    int64_t began_at, counted_at, counting_took;
    uint64_t node_free;         /* when the count began */
    uint64_t last_free, shrunk; /* since then, and with nothing taken off for what was freed */
    uint64_t kill_above;        /* 0 until counted while blocked */
} disk;

static uint64_t node_free(void)
{
    struct statvfs volume;
    return fstatvfs(place_fd(0), &volume) < 0 ? 0 : (uint64_t)volume.f_bavail * volume.f_frsize;
}

/* Counting is slow, but the node's free space shows at once how much the box can have written. */
static uint64_t most_used(void)
{
    uint64_t now = node_free();
    disk.shrunk += disk.last_free - min_u64(disk.last_free, now);
    disk.last_free = now;
    return disk.used + disk.shrunk;
}

static void enforce(void)
{
    bool was_blocked = disk.blocked;
    disk.blocked = disk.used >= disk.limit;
    if (disk.blocked || was_blocked)
        processes_block(RLIMIT_FSIZE, disk.blocked, -1);
    if (disk.kill_above && disk.used > disk.kill_above)
        box_kill_tree(1);
    if (!disk.blocked)
        disk.kill_above = 0;
    else if (was_blocked && !disk.kill_above)
        disk.kill_above = disk.used + KILL_MARGIN;
    /* Above the mark, only further growth kills, so that commands can still clean up. */
    else if (disk.kill_above)
        disk.kill_above = max_u64(disk.kill_above, disk.used);
}

static void count(int64_t patience)
{
    if (!disk.counting) {
        disk.began_at = clock_steady_ms();
        disk.last_free = disk.node_free = node_free();
        disk.shrunk = 0;
    }
    disk.counting = !places_count(patience, disk.limit, &disk.used);
    if (disk.counting)
        return;
    disk.counted_at = clock_steady_ms();
    disk.counting_took = disk.counted_at - disk.began_at;
    enforce();
}

static bool needs_counting(void)
{
    int64_t age = clock_steady_ms() - disk.counted_at;
    if (disk.blocked ? node_free() != disk.node_free : most_used() >= disk.limit)
        return age >= 3 * disk.counting_took;
    return age >= LONGEST_UNCOUNTED && age >= 100 * disk.counting_took;
}

static void disk_step(void *unused)
{
    (void)unused;
    if (disk.counting || needs_counting())
        count(SLICE_MS);
    /* Until a fast writer could reach the limit. */
    uint64_t interval = (disk.limit - min_u64(most_used(), disk.limit)) / FAST_WRITER_PER_MS;
    interval = min_u64(max_u64(interval, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    task_wake_in(&disk.task, disk.counting ? 0 : disk.idle ? LONGEST_UNCOUNTED : (int64_t)interval);
}

void disk_set_idle(bool idle)
{
    if (disk.idle && !idle && !disk.has_size)
        task_wake_in(&disk.task, SHORTEST_INTERVAL_MS);
    disk.idle = idle;
}

/* Not every runtime shows a volume in memory as it is. */
static bool read_size(uint64_t *used, uint64_t *room)
{
    struct statvfs volume;
    if (fstatvfs(place_fd(0), &volume) < 0)
        return false;
    *used = (uint64_t)(volume.f_blocks - volume.f_bfree) * volume.f_frsize;
    *room = (uint64_t)volume.f_bavail * volume.f_frsize;
    return volume.f_blocks && *used + *room <= disk.limit + MIB(1);
}

int disk_watch(uint64_t limit, bool in_memory, struct err *e)
{
    uint64_t room;
    disk.limit = limit;
    disk.has_size = in_memory && read_size(&disk.used, &room);
    if (disk.has_size)
        return 0;
    count(AFTER_COMMAND_MS);
    if (disk.blocked) {
        err_set(e, &ERR_DISK_FULL, "the box's %s of files do not fit on a disk of %s",
                units_size(disk.used).text, units_size(limit).text);
        return err_remedy(e, "Make the box with a larger --disk.");
    }
    task_init(&disk.task, disk_step, NULL);
    task_wake_in(&disk.task, 0);
    return 0;
}

bool disk_check(bool after_command, uint64_t *used)
{
    uint64_t room;
    if (disk.has_size)
        return read_size(used, &room) && usage_disk_is_full(disk.limit, room);
    if (after_command && (disk.blocked || most_used() >= disk.limit)) {
        count(AFTER_COMMAND_MS);
        task_wake_in(&disk.task, 0);
    }
    *used = disk.used;
    return disk.blocked;
}
