/* ledger.h: what each box cost and how it did, kept after the box and its events are gone. Writes
 * and results are as in store.h. */
#pragma once

#include "json/json.h"

struct ledger_row {
    const char *box, *name, *principal, *session, *workflow, *profile, *family;
    const char *traceparent;
    const char *parent; /* without a traceparent of its own, it joins this box's trace */
    int64_t created_at, run_ms;
    int64_t running_since; /* 0 if it does not run */
};

/* Unless it is there already. */
void store_open_account(const struct ledger_row *row);
/* Counts its time up to `now`, if it was running. */
void store_clock_account(const char *box, int64_t now, bool runs_on);
/* In billionths of a dollar. */
void store_charge_account(const char *box, int64_t model, int64_t tools);
/* `score` is a number or NULL. */
void store_put_outcome(const char *box, const char *outcome, const json_t *score, bool replaces);
/* {box, principal, session, workflow, profile, family, created_at, traceparent?, traced_under?} of
 * the box with this id, or the principal's last with this name. With `any_id`, an id may be
 * another principal's. */
json_t *store_find_account(const char *id_or_name, const char *principal, bool any_id);

struct ledger_filter {
    const char *principal, *workflow, *profile;
    int64_t since, until; /* of the box's creation */
    int64_t after;
};

/* Sums over the next few thousand rows, by principal, workflow, profile and outcome: an array of
 * those four and {boxes, run_ms, model, tools, scores, score}. Moves filter->after past them. */
json_t *store_next_sums(struct ledger_filter *filter, int64_t now);
