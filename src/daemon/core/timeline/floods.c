/* Each box has an allowance for each type of event, so that a flood of one crowds out no other. */
#include "daemon/core/timeline/timeline.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/events.h"

#include <string.h>

static const int64_t SUMMARY_DELAY = SECONDS(1);

/* These bear a cost or a decision, or have a limit of their own in the gate. */
static const char *const ALWAYS_KEPT[] = {
    "api.",     "approval.", "box.",          "budget.",      "command.started", "command.ended",
    "events.",  "key.",      "memory.purged", "drive.denied", "model.",          "network.",
    "outcome.", "policy.",   "secret.",       "stop.",        "tool.",
};

/* {"TYPE BOX PRINCIPAL": when its allowance is whole again, on the steady clock} */
static json_t *whole_at;
static struct task summariser;
static bool is_due;

static void summarise(const char *box)
{
    if (store_summarise_floods(box))
        bell_ring(&events_added);
}

static void expect_summary(void)
{
    if (!is_due)
        task_wake_in(&summariser, SUMMARY_DELAY);
    is_due = true;
}

static void summary_step(void *unused)
{
    (void)unused;
    is_due = false;
    summarise(NULL);
    const char *key;
    json_t *time;
    void *next;
    json_object_foreach_safe(whole_at, next, key, time)
    {
        if (json_real_value(time) <= (double)clock_steady_ms())
            json_object_del(whole_at, key);
    }
    if (json_object_size(whole_at))
        expect_summary();
}

void floods_start(void)
{
    whole_at = json_object();
    task_init(&summariser, summary_step, NULL);
    summarise(NULL); /* what the last daemon had only counted */
}

static bool is_always_kept(const char *type)
{
    for (size_t i = 0; i < ARRAY_LEN(ALWAYS_KEPT); i++)
        if (text_starts_with(type, ALWAYS_KEPT[i]))
            return true;
    return false;
}

bool floods_admit(const struct event_row *row)
{
    /* Whoever follows a box stops at its end. */
    if (is_due && strcmp(row->type, "box.ended") == 0)
        summarise(row->box);
    if (is_always_kept(row->type))
        return true;
    expect_summary();
    const struct timeline_settings *limits = timeline_settings();
    AUTO_FREE char *key = mem_format("%s %s %s", row->type, row->box, row->principal);
    double now = (double)clock_steady_ms(), price = 1000.0 / (double)limits->rate;
    double owed = json_real_value(json_object_get(whole_at, key)) - now;
    if (owed > price * ((double)limits->burst - 1)) {
        store_count_event(row);
        return false;
    }
    json_object_set_new_nocheck(whole_at, key, json_real(now + (owed > 0 ? owed : 0) + price));
    return true;
}
