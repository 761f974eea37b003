/* capacity.h: whether there is room for another box, and the queue of those that wait for it. */
#pragma once

#include "daemon/tier/tier.h"
#include "policy/capacity/capacity.h"

/* A request's place in the queue. It starts as zeros. */
struct queue_place {
    TAILQ_ENTRY(queue_place) link;
    struct task *owner;  /* NULL unless it waits */
    int64_t gives_up_at; /* on the steady clock */
};

void capacity_start(void);
/* Takes its settings from a manifest, which may be NULL. */
void capacity_heed(const json_t *manifest);
const struct capacity_settings *capacity_settings(void);

/* Fails with ERR_FULL unless that many more boxes fit now. */
int capacity_check(const struct tier *tier, uint64_t boxes, struct err *e);
/* A step: 1 when it is this one's turn and a box fits, which must then be made at once. */
int capacity_await(struct queue_place *place, const struct tier *tier, struct task *owner,
                   struct err *e);
/* Accepts one that does not wait. */
void capacity_leave(struct queue_place *place);
