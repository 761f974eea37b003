#include "cluster/reaper.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/api/call.h"
#include "cluster/api/transport.h"
#include "cluster/settings.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fewer than there may be calls, so that a heap of orphans holds up no new box. */
enum { MAX_AT_ONCE = 6, TRY_MS = 20 * 1000, LONGEST_WAIT_MS = 30 * 1000 };

struct doomed {
    char name[POD_NAME_SIZE]; /* first, so that a name serves as a key */
    struct task task;
    struct call *call;
    unsigned failures;
    bool was_seen_since; /* so a 404 may be from before it was created */
    TAILQ_ENTRY(doomed) entry;
};

static void *by_name;
static TAILQ_HEAD(, doomed) queue = TAILQ_HEAD_INITIALIZER(queue);
static unsigned under_way;
static struct bell deleted;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* With no grace, since a pod on a lost node would otherwise stay for ever, and hold its quota. */
static void serve_queue(void)
{
    for (struct doomed *d; under_way < MAX_AT_ONCE && (d = TAILQ_FIRST(&queue)); under_way++) {
        TAILQ_REMOVE(&queue, d, entry);
        d->was_seen_since = false;
        AUTO_FREE char *rest = mem_format("/%s?gracePeriodSeconds=0", d->name);
        AUTO_FREE char *path = settings_path("pods", rest);
        d->call = call_start("DELETE", path, NULL, TRY_MS, &d->task);
    }
}

static void doomed_step(void *context)
{
    struct doomed *d = context;
    if (!d->call) {
        TAILQ_INSERT_TAIL(&queue, d, entry);
    } else if (d->call->outcome > 0 ||
               (d->call->outcome < 0 && d->call->status == 404 && !d->was_seen_since)) {
        under_way--;
        call_release(&d->call);
        tdelete(d, &by_name, compare);
        task_drop(&d->task);
        free(d);
        bell_ring(&deleted);
    } else if (d->call->outcome < 0) {
        if (d->failures++ == 0 && d->call->status != 404)
            log_line("cannot delete pod %s yet: %s", d->name, d->call->failure.cause);
        under_way--;
        task_wake_in(&d->task,
                     d->call->retry_after + backoff_ms(d->failures, SECONDS(1), LONGEST_WAIT_MS));
        call_release(&d->call);
    }
    serve_queue();
}

void reaper_add(const char *pod)
{
    size_t plain = strspn(pod, "abcdefghijklmnopqrstuvwxyz0123456789-.");
    struct doomed **known = tfind(pod, &by_name, compare);
    if (known)
        (*known)->was_seen_since = true;
    if (known || !plain || pod[plain] || plain >= POD_NAME_SIZE)
        return;
    if (!transport_server()) /* the settings are of no use, so it is left for the next of us */
        return;
    struct doomed *d = mem_zalloc(sizeof *d);
    snprintf(d->name, sizeof d->name, "%s", pod);
    if (!tsearch(d, &by_name, compare))
        abort();
    task_init(&d->task, doomed_step, d);
    task_wake(&d->task);
}

bool reaper_has(const char *pod)
{
    return pod ? tfind(pod, &by_name, compare) != NULL : by_name != NULL;
}

struct bell *reaper_bell(void)
{
    return &deleted;
}
