/* change.h: giving a box other grants. A box's changes are made one at a time, in order, and each
 * runs to its end whether or not anyone still waits for it. One that succeeds is stored and in
 * force. An allow that fails has left nothing granted; a revoke is never taken back. */
#pragma once

#include "daemon/core/box.h"

enum change_kind { CHANGE_FIRST, CHANGE_AGAIN, CHANGE_ALLOW, CHANGE_REVOKE };

struct change;

/* CHANGE_FIRST gives a new box the grants of its request, and CHANGE_AGAIN gives a box's new
 * machine those that it has; they take no other request. `key` is that of whoever asks, or NULL.
 * Wakes owner at the end. */
struct change *change_begin(struct box *box, enum change_kind kind, json_t *request,
                            struct key *key, struct task *owner, struct err *e);
/* 0 until it is over; then 1 or -1. */
int change_outcome(const struct change *change, struct err *e);
/* Accepts NULL. */
void change_release(struct change **change);

/* For the door's task. Returns the milliseconds until it is needed again, or INT64_MAX. */
int64_t changes_step(struct box *box);
/* Whether the latest change is one that is undone if the gate refuses it. */
bool changes_can_undo(const struct door *door);
void changes_abort(struct box *box);
