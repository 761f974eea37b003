/* fork.h: the revision of a box that is forked from another. */
#pragma once

#include "policy/compile.h"

/* The parent's revision, held to the manifest's ceiling as it is now. inputs->box has the fork's
 * image, isolation, root and limits. Where inputs->allow or inputs->secrets is given, even empty,
 * it lists what the fork keeps, and whatever the parent does not have is refused. It shares its
 * parent's budget, so it has only the caps that are in inputs->box. */
json_t *policy_fork(const json_t *parent, const struct policy_inputs *inputs, struct err *e);
/* The same narrowing, of all that a key may have to the rules that its holder lists. */
json_t *policy_keep_for_key(const json_t *whole, const json_t *allow, struct err *e);
