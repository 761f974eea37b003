/* cost.h: the ledger, summed by principal, workflow and profile. */
#pragma once

#include "daemon/store/ledger.h"

struct cost_report;

/* The filter's strings must outlive it. The manifest may be NULL. */
struct cost_report *cost_report_begin(const struct ledger_filter *filter, const json_t *manifest);
/* Does a little. 0 if there is more to do; then 1 with the API's CostReport, or -1. */
int cost_report_step(struct cost_report *report, json_t **out, struct err *e);
void cost_report_release(void *report);
