/* fit.h: which boxes can start from a snapshot. Its files suit the tiers that keep files in the
 * same way. Its memory suits only a sandbox of the shape that it was saved from.
 *
 * A SHAPE is {isolation, emulated, root, limits}, as both a SNAPSHOT and a box's settings have. */
#pragma once

#include "json/json.h"

int fit_check(const json_t *from_shape, const json_t *to_shape, bool with_memory, struct err *e);
/* Where the request, `asked`, leaves them open, gives `governed` the isolation and limits that its
 * image calls for, if that is a snapshot. What a policy has put there is only ever made stricter.
 * Returns whether it may have changed anything. */
bool fit_fill_request(const json_t *asked, json_t *governed);
