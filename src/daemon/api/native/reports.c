/* Outcomes, the cost report and metrics. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/telemetry/cost.h"
#include "daemon/core/telemetry/ledger.h"
#include "daemon/core/telemetry/metrics.h"

#include <string.h>

#define MEDIA_METRICS "text/plain; version=0.0.4; charset=utf-8"

static int record_outcome(struct exchange *x, struct err *e)
{
    json_t *recorded = ledger_record_outcome(&x->caller, x->name, x->json, e);
    return recorded ? exchange_reply(x, 200, recorded) : -1;
}

static int begin_report(struct exchange *x, struct err *e)
{
    const char *scope = caller_scope(&x->caller), *principal = exchange_parameter(x, "principal");
    if (scope && principal && strcmp(scope, principal) != 0) {
        err_set(e, &ERR_FORBIDDEN, "a key sees the cost of its own principal alone");
        return err_remedy(e, "Leave out the principal.");
    }
    struct ledger_filter filter = {
        .principal = scope ? scope : principal,
        .workflow = exchange_parameter(x, "workflow"),
        .profile = exchange_parameter(x, "profile"),
        .until = INT64_MAX,
    };
    if (exchange_moment(x, "since", &filter.since, e) < 0 ||
        exchange_moment(x, "until", &filter.until, e) < 0)
        return -1;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
    if (fetched > 0) {
        x->work = cost_report_begin(&filter, manifest);
        x->release_work = cost_report_release;
    }
    return fetched;
}

static int report_cost(struct exchange *x, struct err *e)
{
    int begun = x->work ? 1 : begin_report(x, e);
    if (begun <= 0)
        return begun;
    json_t *report = NULL;
    int outcome = cost_report_step(x->work, &report, e);
    if (outcome == 0)
        exchange_wake_in(x, 1);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, report);
}

static int show_metrics(struct exchange *x, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MIB(64)};
    metrics_write(&text, caller_scope(&x->caller));
    if (!text.overflowed)
        return exchange_reply_bytes(x, 200, MEDIA_METRICS, buf_slice(&text));
    err_set(e, &ERR_TOO_LARGE, "the metrics are more than 64 MiB");
    return err_remedy(e, "Scrape each principal's with a key of its own.");
}

/* The box may be gone, so the router is not asked to find it. */
const struct route REPORT_ROUTES[] = {
    {"PUT", "/v1/boxes/{name}/outcome", record_outcome, .body = BODY_JSON, .for_keys = true},
    {"GET", "/v1/cost", report_cost, "principal workflow profile since until", .for_keys = true},
    {"GET", "/v1/metrics", show_metrics, .for_keys = true},
    {0},
};
