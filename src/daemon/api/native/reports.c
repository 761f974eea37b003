/* Outcomes, the cost report and metrics. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/telemetry/cost.h"
#include "daemon/core/telemetry/ledger.h"
#include "daemon/core/telemetry/metrics.h"

#include <string.h>
#include <time.h>

#define MEDIA_METRICS "text/plain; version=0.0.4; charset=utf-8"

static int record_outcome(struct exchange *x, struct err *e)
{
    json_t *recorded = ledger_record_outcome(&x->caller, x->name, x->json, e);
    return recorded ? exchange_reply(x, 200, recorded) : -1;
}

static bool parse_time(const char *text, int64_t *ms)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int64_t thousandths = 0;
    if (rest && *rest) {
        rest = strptime(rest, "T%H:%M:%S", &parts);
        if (rest && *rest == '.')
            for (int64_t unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
                thousandths += unit * (*rest - '0');
        rest = rest ? strptime(rest, "%z", &parts) : NULL;
    }
    long offset = parts.tm_gmtoff;
    *ms = SECONDS(timegm(&parts) - offset) + thousandths;
    return rest && !*rest;
}

static int read_time(const struct exchange *x, const char *name, int64_t *out, struct err *e)
{
    const char *text = exchange_parameter(x, name);
    int64_t ago;
    if (!text || parse_time(text, out))
        return 0;
    if (units_parse_duration(name, text, &ago, e) == 0) {
        *out = clock_wall_ms() - ago;
        return 0;
    }
    err_set(e, &ERR_INVALID, "'%s' must be a time or a duration", name);
    return err_remedy(e,
                      "Write it as 2030-01-31, as 2030-01-31T12:00:00Z, or as 7d for a week ago.");
}

static int begin_report(struct exchange *x, struct err *e)
{
    const char *scope = caller_scope(&x->caller), *wanted = exchange_parameter(x, "principal");
    struct ledger_filter filter = {
        /* Nobody has the empty name, so a key finds others as empty as those that do not exist. */
        .principal = !scope                                  ? wanted
                     : !wanted || strcmp(wanted, scope) == 0 ? scope
                                                             : "",
        .workflow = exchange_parameter(x, "workflow"),
        .profile = exchange_parameter(x, "profile"),
        .until = INT64_MAX,
    };
    if (read_time(x, "since", &filter.since, e) < 0 || read_time(x, "until", &filter.until, e) < 0)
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
