#include "daemon/core/core.h"

#include "base/clock.h"
#include "daemon/core/approvals/approvals.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/capacity.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/drive/drive.h"
#include "daemon/core/memory/memory.h"
#include "daemon/core/projects/projects.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/core/spares.h"
#include "daemon/core/stops/stops.h"
#include "daemon/core/telemetry/telemetry.h"
#include "daemon/core/timeline/timeline.h"
#include "daemon/store/store.h"
#include "daemon/tier/launcher.h"

static const int64_t KEEP_RESULTS = DAYS(7);

/* After a reboot, the first call should find persistent boxes running. */
static const int64_t RESTART_PATIENCE = SECONDS(10);

static struct task pruner, hurrier;
static bool is_hurried;

static void hurry(void *unused)
{
    (void)unused;
    is_hurried = true;
    bell_ring(&live_boxes_changed);
}

/* A little at a time, so that a long backlog holds nothing up. */
static void prune_step(void *unused)
{
    (void)unused;
    AUTO_JSON json_t *record = store_box_ended_before(clock_wall_ms() - KEEP_RESULTS);
    if (record) {
        AUTO_BOX struct box *box = box_from_record(record);
        box_forget(box);
    }
    struct err e;
    task_wake_in(&pruner, store_commit(&e) == 0 && record ? 1 : HOURS(1));
}

static bool is_known(const char *id)
{
    return box_find_live(id) || spares_have(id);
}

int core_start(int launcher_fd, struct err *e)
{
    launcher_init(launcher_fd);
    gate_start();
    if (store_open(e) < 0)
        return -1;
    vault_start();
    timeline_start();
    capacity_start();
    spares_start();
    keys_start();
    stops_start();
    budget_start();
    for (struct box_filter unfinished = {0};;) {
        AUTO_JSON json_t *record = store_next_box(&unfinished);
        if (!record)
            break;
        box_adopt(record);
    }
    chore_sweep_boxes(is_known);
    snapshots_start();
    drive_start();
    projects_start();
    approvals_start();
    broker_start();
    memory_start();
    telemetry_start();
    task_init(&hurrier, hurry, NULL);
    task_wake_in(&hurrier, RESTART_PATIENCE);
    task_init(&pruner, prune_step, NULL);
    task_wake(&pruner);
    return 0;
}

bool core_is_starting(void)
{
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        if (box->phase == BOX_ADOPTING ? box->patience_ends != 0
                                       : box_is_restarting(box) && !is_hurried)
            return true;
    return gate_is_expected();
}

size_t core_count_boxes(void)
{
    size_t count = 0;
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        count++;
    return count;
}

int core_commit(struct err *e)
{
    return store_commit(e);
}
