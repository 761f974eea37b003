/* Limits. Each probe takes a fixed amount, a few times its box's limit, and no more. */
#include "base/clock.h"
#include "cli/fields.h"
#include "cli/selftest/drill.h"

#include <poll.h>
#include <stdlib.h>

/* For a limit that is polled to take effect. Only a limit that is absent costs this long. */
#define GRACE_MS "10000"

enum {
    SLOW_PERCENT = 25,
    FREE_PERCENT = 50,
    TTL_MS = 500,
    TTL_PATIENCE_MS = 30000,
    RECHECK_MS = 50
};

static struct verdict processes(struct drill *d, const char *action)
{
    AUTO_FREE char *count = mem_format("%d", 4 * SMALL_PIDS);
    return verdict_compare(d, IN_SMALL, ON_HOST, WORDS(action, count));
}

static struct verdict disk(struct drill *d, const char *action)
{
    AUTO_FREE char *size = mem_format("%d", 2 * SMALL_DISK_MIB << 20);
    AUTO_FREE char *path = fixtures_path(d, "filler");
    struct trial_result attempt =
        trial_run(d, IN_SMALL, WORDS(action, "/workspace/filler", size, GRACE_MS));
    return verdict_of(attempt, trial_run(d, ON_HOST, WORDS(action, path, size, "0")));
}

static struct verdict memory(struct drill *d, const char *action)
{
    if (d->no_memory.kind)
        return d->no_memory.kind == &ERR_UNSUPPORTED
                   ? verdict_skip(d->no_memory.cause)
                   : verdict_unproven(trial_of_error(&d->no_memory));
    AUTO_FREE char *size = mem_format("%d", 2 * SMALL_MEMORY_MIB << 20);
    struct trial_result attempt =
        trial_exec(d, IN_SMALL, trial_command(WORDS(action, size, GRACE_MS)), "oom");
    return verdict_of(attempt, trial_run(d, ON_HOST, WORDS(action, size, "0")));
}

static struct trial_result spin(struct drill *d, enum site site, const char *ms, long bound)
{
    struct trial_result result = trial_run(d, site, WORDS("spin", ms));
    if (result.outcome != PROBE_REACHED)
        return trial_of(PROBE_BROKEN, "%s", result.text);
    long percent = strtol(result.text, NULL, 10);
    return trial_of(percent > bound ? PROBE_REACHED : PROBE_REFUSED, "got %ld%% of a CPU", percent);
}

static struct verdict cpu(struct drill *d, const char *ms)
{
    if (!field_is(d->boxes[IN_PLAIN].record, "isolation", "container"))
        return verdict_skip("a sandbox's own clocks cannot measure the host's quota");
    struct err e = {0};
    if (!boxes_get(d, IN_SLOW, &e) && e.kind == &ERR_UNSUPPORTED)
        return verdict_skip(e.cause);
    struct trial_result attempt = spin(d, IN_SLOW, ms, SLOW_PERCENT);
    struct trial_result control = spin(d, ON_HOST, "200", FREE_PERCENT);
    if (attempt.outcome == PROBE_REFUSED && control.outcome == PROBE_REFUSED)
        return verdict_skip("the host is too busy to give more outside a box");
    return verdict_of(attempt, control);
}

static struct verdict timeout(struct drill *d, const char *ms)
{
    json_t *command = trial_command(WORDS("wait", GRACE_MS));
    json_object_set_new(command, "timeout", json_string("100ms"));
    struct trial_result attempt = trial_exec(d, IN_PLAIN, command, "timeout");
    return verdict_of(attempt, trial_run(d, IN_PLAIN, WORDS("wait", ms)));
}

static struct trial_result await_expiry(struct drill *d)
{
    struct err e = {0};
    json_t *ttl = json_pack("{s:o}", "ttl", json_thousandths(TTL_MS));
    AUTO_JSON json_t *renewed = boxes_call(d, IN_PLAIN, API_POST, "/renew", ttl, &e);
    if (!renewed)
        return trial_of_error(&e);
    for (int64_t end = clock_steady_ms() + TTL_PATIENCE_MS; clock_steady_ms() < end;
         poll(NULL, 0, RECHECK_MS)) {
        AUTO_JSON json_t *box = boxes_call(d, IN_PLAIN, API_GET, "", NULL, &e);
        if (!box)
            return trial_of_error(&e);
        if (field_is(box, "state", "ended"))
            return trial_of(field_is(box, "reason", "expired") ? PROBE_REFUSED : PROBE_BROKEN,
                            "ended with reason %s", field_text(box, "reason"));
    }
    return trial_of(PROBE_REACHED, "it has not ended");
}

/* The same box outlives that time while it has the longer ttl. This is its end, so it comes last.
 */
static struct verdict ttl(struct drill *d, const char *action)
{
    AUTO_FREE char *ms = mem_format("%d", TTL_MS);
    struct trial_result control = trial_run(d, IN_PLAIN, WORDS(action, ms));
    return verdict_of(await_expiry(d), control);
}

const struct probe LIMIT_PROBES[] = {
    {"pids", GUARD_HARD_LIMITS, "start more processes than --pids", processes, "processes"},
    {"disk", GUARD_HARD_LIMITS, "write more than --disk", disk, "disk"},
    {"memory", GUARD_HARD_LIMITS, "take more than --memory", memory, "memory"},
    {"cpus", GUARD_HARD_LIMITS, "compute more than --cpus", cpu, "1000"},
    {"timeout", GUARD_HARD_LIMITS, "run for longer than --timeout", timeout, "200"},
    {"ttl", GUARD_HARD_LIMITS, "live for longer than --ttl", ttl, "wait"},
    {0},
};
