/* pools.h: pods that are started before anyone asks. A pool lives in this process's memory alone,
 * and a pod leaves it before it hears of a box. So after a crash no pod can pass for unused: those
 * that no box's record names are orphans. */
#pragma once

#include "cluster/candidate.h"

/* As the settings have them. */
void pools_fill(void);
/* A pool's pod of exactly this shape, if possible one that is ready; or else a new one. */
struct candidate *pools_take(json_t *shape, struct task *owner);
void pools_drain(void);
