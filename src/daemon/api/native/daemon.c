#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "daemon/core/core.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/spares.h"
#include "daemon/core/tier_choice.h"

#include <stdlib.h>
#include <unistd.h>

static int64_t started_at;

void api_note_start(void)
{
    started_at = clock_wall_ms();
}

int api_show_daemon(struct exchange *x, struct err *e)
{
    (void)e;
    return exchange_reply(
        x, 200,
        json_pack("{s:i,s:i,s:o?,s:s,s:s,s:I,s:I,s:s}", "pid", getpid(), "launcher_pid", getppid(),
                  "gate_pid", gate_pid() ? json_integer(gate_pid()) : NULL, "version",
                  HUTCH_VERSION, "principal", x->caller.principal, "boxes",
                  (json_int_t)core_count_boxes(), "spares", (json_int_t)spares_count_ready(),
                  "started_at", clock_format(started_at).text));
}

struct listing {
    const struct backend *backend;
    struct survey *survey;
};

static void release_listing(void *listing)
{
    survey_release(((struct listing *)listing)->survey);
    free(listing);
}

int api_list_tiers(struct exchange *x, struct err *e)
{
    if (!x->work) {
        AUTO_JSON json_t *manifest = NULL;
        /* One that cannot be read makes no box anywhere, and says so then. */
        if (manifest_fetch(&x->manifest, &x->peer->task, &manifest, e) == 0)
            return HANDLER_WAIT;
        struct listing *begun = exchange_begin_work(x, sizeof *begun, release_listing);
        *begun = (struct listing){backend_chosen(manifest), survey_new(&x->peer->task)};
    }
    const struct listing *listing = x->work;
    AUTO_JSON json_t *items = json_array();
    for (size_t i = 0; i < TIER_COUNT; i++)
        json_array_append_new(items,
                              tier_choice_describe(listing->survey, &listing->backend->tiers[i]));
    return json_array_size(items) < TIER_COUNT ? HANDLER_WAIT
                                               : exchange_reply_page(x, json_incref(items), NULL);
}

int api_stop_daemon(struct exchange *x, struct err *e)
{
    (void)e;
    loop_stop();
    return exchange_reply(x, 204, NULL);
}
