/* place.h: one side of a copy. */
#pragma once

#include "cli/conn.h"
#include "json/json.h"

#include <sys/types.h>

struct place {
    enum { PLACE_HOST, PLACE_BOX, PLACE_STDIO, PLACE_DRIVE } side;
    char *box;
    char *path;
    const char *user;      /* in a box; or NULL */
    const struct buf *url; /* of a file on the drive */
    json_t **written;      /* there, where the entry of what was written goes */
    /* Set by place_examine(): */
    enum { PLACE_MISSING, PLACE_FILE, PLACE_DIRECTORY, PLACE_SPECIAL } type;
    mode_t mode;
};

#define AUTO_PLACE __attribute__((cleanup(place_free)))

/* `-`, ID:PATH, or a host path; a colon after a slash is part of a host path. */
struct place place_parse(const char *text, const char *user);
/* Follows links. If nothing is there, that is an error only for a place that must exist. */
int place_examine(struct conn *conn, struct place *place, bool must_exist, struct err *e);
/* The URL of a box's place under a route such as "/files/tree", or the drive's, for the caller to
 * free. */
struct buf place_url(const struct place *place, const char *route);
void place_free(struct place *place);
