/* toml.h: the strings of a TOML file, which is all that we need of cargo's. Debian has no TOML
 * library for C. Private to this folder. */
#pragma once

#include "json/json.h"

/* Sets {"table.key": TEXT} in `out` for each one-line string outside an array, with only \" and \\
 * unescaped. Returns 0, or the number of the first line that it cannot follow. */
size_t toml_read_strings(struct slice text, json_t *out);
