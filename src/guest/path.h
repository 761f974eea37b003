/* path.h: paths as a worker uses them. Unlike base/dir.h these follow links: a worker is inside the
 * box with the user's rights, so a link leads nowhere that the user could not go. */
#pragma once

#include "base/err.h"

#include <limits.h>

struct path_parts {
    char parent[PATH_MAX];
    char name[NAME_MAX + 1];
};

/* Fails for a path that ends in no name of its own, such as "/" or "..". */
int path_split(const char *path, struct path_parts *out, struct err *e);
/* Like mkdir -p. */
int path_make_directories(const char *path, struct err *e);
/* Replaces path until its last component is not a link. What it then names need not exist. */
int path_follow_links(char path[PATH_MAX], struct err *e);
