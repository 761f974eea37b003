#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "daemon/core/core.h"
#include "daemon/core/tier_choice.h"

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
        json_pack("{s:i,s:i,s:o?,s:s,s:s,s:I,s:s}", "pid", getpid(), "launcher_pid", getppid(),
                  "gate_pid", gate_pid() ? json_integer(gate_pid()) : NULL, "version",
                  HUTCH_VERSION, "principal", x->caller.principal, "boxes",
                  (json_int_t)core_count_boxes(), "started_at", clock_format(started_at).text));
}

int api_list_tiers(struct exchange *x, struct err *e)
{
    (void)e;
    if (exchange_begins(x)) {
        x->work = survey_new(&x->peer->task);
        x->release_work = survey_release;
    }
    AUTO_JSON json_t *items = json_array();
    for (size_t i = 0; i < TIER_COUNT; i++)
        json_array_append_new(items, tier_choice_describe(x->work, &TIERS[i]));
    return json_array_size(items) < TIER_COUNT ? HANDLER_WAIT
                                               : exchange_reply_page(x, json_incref(items), NULL);
}

int api_stop_daemon(struct exchange *x, struct err *e)
{
    (void)e;
    loop_stop();
    return exchange_reply(x, 204, NULL);
}
