/* chain.h: the hash chain through the events, and their retention. Writes are as in store.h.
 *
 * An event's link is its number, as 8 bytes, and then its hash, which docs/timeline.md defines. The
 * number tells an event that was moved from one that was edited. */
#pragma once

#include "json/json.h"

#define EVENT_PRUNED "events.pruned"

enum { CHAIN_HASH_SIZE = 32, CHAIN_MAX_PROBLEMS = 100 };

/* Start one zeroed, and free its problems. */
struct chain_check {
    int64_t at;       /* the last event that was looked at, or 0 */
    int64_t events;   /* how many were */
    json_t *problems; /* the first of them: [{problem, first, last, was?}] */
    int64_t problem_count;
};

/* Looks at some more events. Returns whether that was all, and the chain's two ends with it. */
bool chain_check_step(struct chain_check *check);
/* Whether the event with this number still has this hash. */
void chain_check_head(struct chain_check *check, int64_t seq, struct slice hash);
/* {first, head}: the number of the oldest event that is kept, and the newest as SEQ:HASH. */
json_t *chain_describe(void);

/* Removes some of the oldest events, if they are from before `time` or there are more than `most`.
 * Returns the data of the EVENT_PRUNED that the caller must add, or NULL if none was due. */
json_t *chain_prune(int64_t time, int64_t most);
