/* budget.h: what a box and its forks, a session or a workflow may spend. */
#pragma once

#include "daemon/core/box.h"

void budget_start(void);
/* Counts a tool call that is about to be made, or refuses it. */
int budget_charge_call(struct box *box, const char *tool, const json_t *arguments, struct err *e);
/* That call has failed, so the same one again is a retry. */
void budget_note_failure(struct box *box, const char *tool, const json_t *arguments);
/* Its caps and what is left of each; NULL if it has none. */
json_t *budget_describe(const struct box *box);
/* Adds amounts such as {"usd": 5} to the caps that it has, within the manifest's ceiling. With
 * `only_check`, nothing changes. */
int budget_raise(struct box *box, const json_t *amounts, const json_t *manifest, bool only_check,
                 struct err *e);
/* A message of the gate's whose op starts with "meter.". */
void budget_hear_gate(const json_t *message);
