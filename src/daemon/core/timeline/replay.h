/* replay.h: doing again what was done to a box, in a new one whose door is shut. */
#pragma once

#include "daemon/core/process.h"

/* In replay_box.c. */
/* For a BoxRequest with `replay_of`: an ephemeral box that starts as that one did. */
struct box_request *replay_box_request(const json_t *body, const json_t *manifest,
                                       const struct caller *caller, struct err *e);

struct replay;

/* Runs the journal of the box that this one was made to replay. Wakes owner when there is news. */
struct replay *replay_begin(struct box *box, struct task *owner, struct err *e);
/* 1 with the API's next ReplayItem, for the caller to free; 0 to wait; or -1. */
int replay_next(struct replay *replay, json_t **item, struct err *e);
/* Takes a struct replay. */
void replay_free(void *replay);

/* In replay_compare.c. */
/* Words for each thing that the original had or underwent, and that no journal holds. */
json_t *replay_omissions(const struct box *original, const struct box *box);
/* Whether it came to an end of its own, which another run can be compared with. */
bool replay_can_compare(const struct process *original);
/* [{what, was, now}] */
json_t *replay_differences(const struct process *was, const struct process *now);
