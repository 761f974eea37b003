/* path.h: the parts of a path as it was typed. Nothing here looks at a file. */
#pragma once

#include "base/buf.h"

/* Without trailing slashes, unless it is the root. */
struct slice path_trimmed(const char *path);
/* The last component; empty if that is ".", ".." or the root, which name no entry. */
struct slice path_name(const char *path);
/* What precedes the last component, or "." if nothing does. For the caller to free. */
char *path_parent(const char *path);
/* For the caller to free. */
char *path_join(const char *directory, struct slice name);
