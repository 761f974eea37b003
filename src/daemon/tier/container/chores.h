/* chores.h: the container tier's requests that the launcher answers once, and its sweeps. */
#pragma once

#include "daemon/tier/tier.h"

/* These four are as in struct tier, but that they need the box's id. */
struct chore *chore_snapshot(const char *box, const char *id, bool durable, struct task *owner);
struct chore *chore_remove_snapshot(const char *id, struct task *owner);
struct chore *chore_set_paused(struct machine *machine, const char *box, bool paused,
                               struct task *owner);
void chore_release(struct chore *chore);
/* For a machine that is being released: its chores go on without it. */
void chore_forget_machine(const struct machine *machine);

void chore_sweep_boxes(bool (*is_known)(const char *id));
void chore_sweep_snapshots(bool (*is_known)(const char *id));
