/* files.h: copying and removing what a box wrote. Without root that takes a user namespace, since
 * the files may be closed to their owner, or belong to subordinate ids. These calls block. */
#pragma once

#include "launcher/host.h"
#include "launcher/replica.h"

/* How much may be written to the file system of dir_fd, if the daemon is to keep some room. */
uint64_t files_room(int dir_fd);
/* As replica_make() and dir_remove_tree(). */
int files_copy(const struct host *host, struct replica *r, int from_fd, int to_fd);
int files_remove(const struct host *host, int parent_fd, const char *name);
/* Without root: calls `work` in a process that has those rights, and is GUEST_UID. */
int files_with_rights(int (*work)(int from_fd, int to_fd), int from_fd, int to_fd);
/* Writes out all that is on the file system of dir_fd, which may be an O_PATH descriptor. */
int files_sync(int dir_fd);
/* Has this process killed when `parent` ends, even if that has happened already. */
void files_die_with(pid_t parent);
