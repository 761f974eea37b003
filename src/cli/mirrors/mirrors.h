/* mirrors.h: where the caller's own package managers download from. They are asked away from any
 * project, so that no file that a box could have written has a say. */
#pragma once

#include "json/json.h"

/* For an array of preset names, a request's `mirrors`, as policy/compile.h describes it. An entry
 * of `urls` that has a `credential` also has its `secret`. */
json_t *mirrors_find(const json_t *presets, struct err *e);
