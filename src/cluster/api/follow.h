/* follow.h: keeping up with one collection of the API's: a listing in pages, then a watch from
 * where that ended, and a new listing whenever the server has forgotten that place. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

/* These only take note, and wake tasks. */
struct follower {
    void (*listing_begins)(void);
    void (*sees)(const json_t *object, bool is_gone);
    /* What existed when the listing began, and has not been seen since, is gone. */
    void (*listing_ends)(void);
};

/* `path` has a query. Call it once. */
void follow_start(const char *path, const struct follower *follower);
/* Why we are not keeping up at the moment, or NULL. */
const struct err *follow_trouble(void);
/* Whether that is because the API server has refused us several times in a row. */
bool follow_is_refused(void);
