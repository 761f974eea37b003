/* result.h: the last thing that a command which ran something prints. */
#pragma once

#include "json/json.h"

/* Prints the result as JSON, or else a line for each denial and for an ending that needs one, and
 * returns the status to exit with. `later` is NULL, or a failure of hutch after the command had
 * ended: it is printed too, in JSON as the result's `error`, and makes the status 125. */
int result_report(json_t *result, bool json, const struct err *later);
