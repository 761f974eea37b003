/* versions.h: the versions that asdf and mise choose for the caller. Their settings are in files
 * that a box lacks, so it gets the choice in variables. */
#pragma once

#include "json/json.h"

/* Sets PREFIX_TOOL_VERSION for each tool in a .tool-versions of the working directory, those above
 * it, or the home. The nearest wins, and a variable of the caller's or of env wins over all. */
void versions_put(const char *prefix, const char *home, json_t *env);
