/* quota.h: the limit of a volume in the pool. btrfs's simple quotas charge data to the volume that
 * first wrote it, for as long as any volume has it. Each call takes a descriptor of the volume's
 * top, and returns -1 and sets errno on failure. */
#pragma once

#include <stdint.h>

int quota_set(int volume_fd, uint64_t bytes);
/* The directory in /sys that counts its bytes. */
int quota_open_counters(int volume_fd);
/* Removes the quotas of volumes that are gone. Older kernels keep them all, and newer ones
 * those whose data outlived the volume. This takes the pool's top, and may commit it. */
void quota_sweep(int pool_fd);
/* For a clone: how much it shares with its original. */
int quota_note_inheritance(int volume_fd, uint64_t bytes);
/* After a snapshot, deleting what the volume has would give it no room back. So, like a clone, it
 * may write `limit` bytes from here on. *size is the most that its files take. */
int quota_start_afresh(int volume_fd, uint64_t limit, uint64_t *size);
/* Raises the quota if less than `room` is left, and returns the one to set again; otherwise 0. */
uint64_t quota_lend(int volume_fd, uint64_t room);
