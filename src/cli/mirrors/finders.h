/* finders.h: one for each package preset. It fills in a mirror that starts as {urls: []}, with the
 * members that docs/packages.md lists. Private to this folder. */
#pragma once

#include "json/json.h"

typedef int mirror_finder(json_t *mirror, struct err *e);

mirror_finder find_apt, find_cargo, find_go, find_npm, find_pip;
