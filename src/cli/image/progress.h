/* progress.h: how a pull is getting on, on stderr: a bar on a terminal, and otherwise one line for
 * each stage. */
#pragma once

#include "json/json.h"

/* Start one zeroed. */
struct progress {
    bool quiet;
    bool drawn; /* the cursor is on the bar's line */
    char stage[128];
};

/* Takes the API's {what, done, total?}. */
void progress_show(struct progress *p, const json_t *report);
/* Erases the bar. */
void progress_end(struct progress *p);
