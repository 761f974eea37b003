/* budget.h: what a box and its forks, a session or a workflow may spend. */
#pragma once

#include "daemon/core/box.h"

void budget_start(void);
/* Counts a tool call that is about to be made, or refuses it. */
int budget_charge_call(struct box *box, const char *tool, const json_t *arguments, struct err *e);
/* That call has failed, so the same one again is a retry. */
void budget_note_failure(struct box *box, const char *tool, const json_t *arguments);
/* That call has worked, so the same one again is no longer a retry. */
void budget_note_success(struct box *box, const char *tool, const json_t *arguments);
/* Its caps and what is left of each; NULL if it has none. */
json_t *budget_describe(const struct box *box);
/* {usd, caps}: the dollars that it and its forks have spent, and what budget_describe() gives. */
json_t *budget_summarise(const struct box *box);
/* Adds amounts such as {"usd": 5} to the caps that it has, within the manifest's ceiling. With
 * `only_check`, nothing changes. */
int budget_raise(struct box *box, const json_t *amounts, const json_t *manifest, bool only_check,
                 struct err *e);
/* A message of the gate's whose op starts with "meter.". */
void budget_hear_gate(const json_t *message);

/* A box is on the clock from the first of these until the second, which accepts any box. */
void budget_open(struct box *box);
void budget_close(struct box *box);
/* The `budget` of wire/gate.h. Warns the box of hosts that a cap on dollars cannot see. */
json_t *budget_for_gate(struct box *box);
void budget_count_bytes(const struct box *box, int64_t bytes);
/* The message of a refusal for want of budget since that command of that run started; or NULL. The
 * caller frees it. */
char *budget_refusal_since(const struct box *box, uint32_t run, uint32_t process);
/* Fails if `caps`, of a revision, pass those of the box or of one that it descends from. */
int budget_check_fork(const struct box *parent, const json_t *caps, struct err *e);

/* Whose budget: `scope` is "box", "session", "workflow" or "tool". */
struct budget_selector {
    const char *scope, *name;
    const char *principal; /* ignored for a box */
};
/* The API's Budget. */
json_t *budget_show(const struct caller *caller, const struct budget_selector *which,
                    struct err *e);
int budget_set(const struct caller *caller, const struct budget_selector *which, const json_t *caps,
               const json_t *manifest, struct err *e);
/* As door_await(), for all changes of caps so far. doors_changed is rung when it may have changed.
 */
int budget_await_gate(int64_t since, struct err *e);
