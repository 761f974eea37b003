/* disk.h: the limit on the box's places.
 *
 * A volume in memory has a size. One on the node's disk has none, and the kubelet's answer to a
 * full one is to evict the pod. So the places are counted, and while they are over the limit the
 * box's processes may not write to files. If they grow on regardless, the commands are killed. */
#pragma once

#include "base/err.h"

#include <stdint.h>

/* Fails if the places hold more than the limit already. */
int disk_watch(uint64_t limit, bool in_memory, struct err *e);
/* While nothing runs that could write, it is seldom looked at. */
void disk_set_idle(bool idle);
/* Returns whether the disk is full. After a command, it takes a moment longer to be up to date. */
bool disk_check(bool after_command, uint64_t *used);
