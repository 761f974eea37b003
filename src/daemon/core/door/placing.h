/* placing.h: putting into a box the files that new grants call for, and what its image lacks. */
#pragma once

#include "daemon/core/box.h"

struct placing;

/* Also adds the furnishing's variables to next->env, and drops next->mirrors. `now` has no policy
 * for a new box. */
struct placing *placing_plan_for(const struct box *box, const struct grants *now,
                                 struct grants *next, struct err *e);
/* 0 until it wakes the door's task; 1 when the guest has taken or refused each; -1 if it is silent.
 */
int placing_step(struct placing *placing, struct box *box, struct err *e);
/* Accepts NULL. */
void placing_drop(struct placing **placing);
