/* hold.h: what a stop does to one box.
 *
 * A box that has not come up fails to, and an ordinary one ends. The others are kept: frozen, or if
 * persistent halted, with no processes but all their files. A kept box has `stopped`, which is
 * {stop, cause, freeze, by_owner, resumes?, time_left?}. The last two say what to give back when it
 * is let go. The pause, the door and the leases each follow that member by themselves. */
#pragma once

#include "daemon/core/box.h"

/* `stop` is the one that counts for this box from now on, or NULL. The caller commits. */
void hold_follow(struct box *box, const json_t *stop);
/* For the task of a kept box that has no successor. Returns whether it has changed course. */
bool hold_step(struct box *box);
bool hold_is_owners(const struct box *box);
/* Whether none of a kept box's processes can run. */
bool hold_is_still(const struct box *box);
/* Whether processes, connections and minted secrets are as the box's stops, or their lifting, call
 * for. No bell is rung for that. */
bool hold_has_settled(const struct box *box);
