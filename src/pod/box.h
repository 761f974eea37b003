/* box.h: the guest, as the second process of the box's container, and what it starts with. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "loop/loop.h"

#include <sys/types.h>

/* First of all: notes what the image has set, and clears our own environment. Wakes the owner
 * whenever box_check() is due. */
int box_prepare(struct task *owner, struct err *e);
bool box_is_under_gvisor(void);
/* Starts the guest, and gives the caller our ends of its two channels. */
int box_start(int channels[2], struct err *e);
pid_t box_guest(void);
/* Appends GVISOR FILTERED ENV... [WORKDIR] of wire/pod.h. */
void box_describe(struct buf *message);
/* Reaps what has ended. Fails if the guest is among it. */
int box_check(struct err *e);
/* As KEEPER_KILL_TREE, where 1 stands for the guest. */
void box_kill_tree(uint64_t pid);
