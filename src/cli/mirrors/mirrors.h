/* mirrors.h: where the caller's own package managers download from. They are asked away from any
 * project, so that no file that a box could have written has a say. */
#pragma once

#include "json/json.h"

/* Takes a file or directory that a box may write out of use, as the working directory is. The path
 * is absolute and has no link. */
void mirrors_distrust(const char *path);
/* For an array of preset names, a request's `mirrors`, as policy/compile.h describes it. An entry
 * of `urls` that has a `credential` also has its `secret`. */
json_t *mirrors_find(const json_t *presets, struct err *e);
