/* vfs.h: how SQLite reaches the state's files. It is the usual way, with two differences.
 *
 * Paths stay relative: started by root, the daemon can reach its directory only as its working
 * directory. And the pages of a commit go to the log together, not with two calls for each. */
#pragma once

#define VFS_NAME "hutch"

/* Returns an SQLite status. */
int vfs_register(void);
