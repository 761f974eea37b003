/* ledger.h: an account for each box, of its time, its spending and its outcome. */
#pragma once

#include "daemon/core/access/caller.h"
#include "daemon/core/box.h"

#define OUTCOME_SUCCESS "success"
#define OUTCOME_FAILURE "failure"
#define OUTCOME_INFRASTRUCTURE "infrastructure"

/* The ledger counts in billionths, so that sums are exact. */
#define LEDGER_DOLLAR 1e9

void ledger_note(const struct box *box, const char *type, const char *traceparent,
                 const json_t *data);
/* What an event cost, in dollars. */
struct charge {
    double model, tools;
};
struct charge ledger_charge_of(const char *type, const json_t *data);

/* Takes {outcome, score?} as that of a box, which may be long gone, in place of any before. Returns
 * the same with `box`, committed. */
json_t *ledger_record_outcome(const struct caller *caller, const char *id_or_name,
                              const json_t *body, struct err *e);
