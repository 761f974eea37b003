#include "daemon/core/timeline/timeline.h"

#include "base/clock.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/events.h"
#include "daemon/store/chain.h"

static const int64_t REVIEW_INTERVAL = SECONDS(60);

static struct timeline_settings settings;
static struct task reader, pruner;
static struct link manifest_link = {.fd = -1};
static bool is_known; /* until then nothing is removed, since the manifest may keep it longer */

const struct timeline_settings *timeline_settings(void)
{
    return &settings;
}

void timeline_heed(const json_t *manifest)
{
    struct timeline_settings now = timeline_settings_of(manifest);
    if (!is_known || now.keep != settings.keep || now.most != settings.most)
        task_wake(&pruner);
    settings = now;
    is_known = true;
}

/* A little at a time, so that a long backlog holds nothing up. */
static void prune_step(void *unused)
{
    (void)unused;
    json_t *data = is_known ? chain_prune(clock_wall_ms() - settings.keep, settings.most) : NULL;
    if (!data)
        return;
    events_add_own("", EVENT_PRUNED, data);
    if (store_commit(&(struct err){0}) == 0)
        task_wake_in(&pruner, 1);
}

static void read_step(void *unused)
{
    (void)unused;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = manifest_fetch(&manifest_link, &reader, &manifest, &(struct err){0});
    if (fetched == 0)
        return;
    is_known = false;
    if (fetched > 0)
        timeline_heed(manifest);
    task_wake_in(&reader, REVIEW_INTERVAL);
}

void timeline_start(void)
{
    settings = timeline_settings_of(NULL);
    floods_start();
    task_init(&pruner, prune_step, NULL);
    task_init(&reader, read_step, NULL);
    task_wake(&reader);
}
