/* cull.h: killing a box's processes from outside. They can starve the guest of CPU and memory for
 * many seconds, but not the keeper, which is in none of the box's cgroups. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Kills the descendants of the guest's child that has this pid in the box or, for 1, of the guest.
 * Takes half a second at most, and may leave some. */
void cull(pid_t guest, uint64_t pid_in_box);
