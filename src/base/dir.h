/* dir.h: directories by descriptor. Nothing here follows a link, so it is safe in a tree that a
 * box has written. Failures return -1 or NULL and set errno. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#define AUTO_DIR __attribute__((cleanup(dir_drop)))

/* For a program that may run under gVisor, whose older releases ignore O_NOFOLLOW beside
 * O_DIRECTORY. The calls here then make up for that. */
void dir_test_kernel(void);

/* Opens one name as a directory. */
int dir_open(int parent_fd, const char *name);
/* The same, with O_RDONLY or O_PATH. */
int dir_open_as(int parent_fd, const char *name, int access);
/* Opens a path of any depth beneath root_fd, making what is missing. Refuses "..". */
int dir_make_path(int root_fd, const char *path, mode_t mode);
/* A listing of its own, which leaves dir_fd with the caller. */
DIR *dir_list(int dir_fd);
/* The next name apart from "." and "..", or NULL at the end. */
const char *dir_next(DIR *listing);
void dir_drop(DIR **listing);
/* Removes a file, or a tree of any depth and with any modes that its owner could change.
 * Stays on one mount. A name that does not exist is no failure. */
int dir_remove_tree(int parent_fd, const char *name);
/* Whether fd, opened by one name in parent_fd, is the root of a mount: 1 or 0. */
int dir_is_mount_root(int parent_fd, int fd);
