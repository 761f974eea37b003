/* candidate.h: a new pod on its way to being fit for a box. It must fail to reach the canary, which
 * the control has reached, before it is; and again from time to time while it waits. */
#pragma once

#include "cluster/pod.h"

struct candidate {
    struct task *owner;
    enum { CANDIDATE_PENDING, CANDIDATE_FIT, CANDIDATE_FAILED } state;
    struct err failure;
    bool reaches_node;
};

struct candidate *candidate_new(json_t *shape, struct task *owner);
/* Whether it is fit, and its pod answers. */
bool candidate_is_at_hand(const struct candidate *candidate);
/* For a new owner, who is given the whole of the start deadline. */
void candidate_hand_over(struct candidate *candidate, struct task *owner);
/* Releases one that is fit, and returns its pod, which is then its owner's. */
struct pod *candidate_take_pod(struct candidate **candidate);
/* Deletes its pod too. Accepts NULL. */
void candidate_release(struct candidate **candidate);
