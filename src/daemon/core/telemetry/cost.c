#include "daemon/core/telemetry/cost.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/telemetry/ledger.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_GROUPS = 10000 };
enum { SUCCEEDED, FAILED, LET_DOWN, UNRATED, VERDICT_COUNT };

static const char *const VERDICTS[] = {OUTCOME_SUCCESS, OUTCOME_FAILURE, OUTCOME_INFRASTRUCTURE};

struct group {
    json_t *names;
    int64_t boxes[VERDICT_COUNT], scores;
    double run_ms, score;
    double model, tools, time, let_down; /* in the ledger's unit */
};

struct cost_report {
    struct ledger_filter filter;
    double box_hour;
    int64_t now;
    json_t *places; /* of the groups, by their names as JSON */
    struct group *groups, total;
    size_t count;
};

struct cost_report *cost_report_begin(const struct ledger_filter *filter, const json_t *manifest)
{
    struct cost_report *r = mem_zalloc(sizeof *r);
    r->filter = *filter;
    r->box_hour = json_number_value(json_object_get(json_object_get(manifest, "cost"), "box_hour"));
    r->now = clock_wall_ms();
    r->places = json_object();
    return r;
}

void cost_report_release(void *report)
{
    struct cost_report *r = report;
    for (size_t i = 0; i < r->count; i++)
        json_decref(r->groups[i].names);
    json_decref(r->places);
    free(r->groups);
    free(r);
}

static struct group *group_of(struct cost_report *r, const json_t *sum)
{
    AUTO_JSON json_t *names =
        json_pack("{s:s,s:s,s:s}", "principal", json_text_at(sum, "principal", ""), "workflow",
                  json_text_at(sum, "workflow", ""), "profile", json_text_at(sum, "profile", ""));
    AUTO_FREE char *key = json_dumps(names, JSON_COMPACT);
    const json_t *place = json_object_get(r->places, key);
    if (place)
        return &r->groups[json_integer_value(place)];
    if (r->count == MAX_GROUPS)
        return NULL;
    json_object_set_new(r->places, key, json_integer((json_int_t)r->count));
    if ((r->count & (r->count - 1)) == 0)
        r->groups = mem_resize(r->groups, r->count * 2 + 1, sizeof *r->groups);
    r->groups[r->count] = (struct group){.names = json_incref(names)};
    return &r->groups[r->count++];
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void add(struct group *g, const json_t *sum, double box_hour)
{
    size_t verdict = 0;
    while (verdict < UNRATED && strcmp(VERDICTS[verdict], json_text_at(sum, "outcome", "")) != 0)
        verdict++;
    double time = number_at(sum, "run_ms") / (double)HOURS(1) * box_hour * LEDGER_DOLLAR;
    g->boxes[verdict] += json_integer_at(sum, "boxes");
    g->run_ms += number_at(sum, "run_ms");
    g->model += number_at(sum, "model");
    g->tools += number_at(sum, "tools");
    g->time += time;
    if (verdict == LET_DOWN) {
        g->let_down += number_at(sum, "model") + number_at(sum, "tools") + time;
    } else {
        g->scores += json_integer_at(sum, "scores");
        g->score += number_at(sum, "score");
    }
}

static json_t *ratio(double amount, int64_t count)
{
    return count ? json_real(amount / (double)count) : json_null();
}

static json_t *describe(const struct group *g)
{
    const int64_t *n = g->boxes, boxes = n[SUCCEEDED] + n[FAILED] + n[LET_DOWN] + n[UNRATED];
    double total = (g->model + g->tools + g->time) / LEDGER_DOLLAR;
    json_t *row = g->names ? json_copy(g->names) : json_object();
    json_object_update_new(
        row, json_pack("{s:I,s:I,s:I,s:I,s:I,s:o,s:o,s:f,s:f,s:f,s:f,s:f,s:f,s:o}", "boxes",
                       (json_int_t)boxes, "successes", (json_int_t)n[SUCCEEDED], "failures",
                       (json_int_t)n[FAILED], "infrastructure", (json_int_t)n[LET_DOWN], "unrated",
                       (json_int_t)n[UNRATED], "success_rate",
                       ratio((double)n[SUCCEEDED], n[SUCCEEDED] + n[FAILED]), "mean_score",
                       ratio(g->score, g->scores), "box_seconds", g->run_ms / 1000, "model_usd",
                       g->model / LEDGER_DOLLAR, "tools_usd", g->tools / LEDGER_DOLLAR, "box_usd",
                       g->time / LEDGER_DOLLAR, "total_usd", total, "infrastructure_usd",
                       g->let_down / LEDGER_DOLLAR, "usd_per_success", ratio(total, n[SUCCEEDED])));
    return row;
}

static int by_names(const void *first, const void *second)
{
    static const char *const keys[] = {"principal", "workflow", "profile"};
    const struct group *a = first, *b = second;
    int order = 0;
    for (size_t i = 0; !order && i < ARRAY_LEN(keys); i++)
        order = strcmp(json_text_at(a->names, keys[i], ""), json_text_at(b->names, keys[i], ""));
    return order;
}

int cost_report_step(struct cost_report *r, json_t **out, struct err *e)
{
    AUTO_JSON json_t *sums = store_next_sums(&r->filter, r->now);
    for (size_t i = 0; i < json_array_size(sums); i++) {
        struct group *group = group_of(r, json_array_get(sums, i));
        if (!group) {
            err_set(e, &ERR_TOO_LARGE, "the report would have more than %d rows", MAX_GROUPS);
            return err_remedy(e, "Select a workflow, a principal or a shorter time.");
        }
        add(group, json_array_get(sums, i), r->box_hour);
        add(&r->total, json_array_get(sums, i), r->box_hour);
    }
    if (sums)
        return 0;
    if (r->count)
        qsort(r->groups, r->count, sizeof *r->groups, by_names);
    json_t *rows = json_array();
    for (size_t i = 0; i < r->count; i++)
        json_array_append_new(rows, describe(&r->groups[i]));
    *out = json_pack("{s:f,s:o,s:o}", "box_hour", r->box_hour, "rows", rows, "total",
                     describe(&r->total));
    return 1;
}
