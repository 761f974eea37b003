/* hearing.h: from a resident's output to its answers. It is all hostile. */
#pragma once

#include "json/json.h"

struct hearing {
    struct buf line;
    bool is_skipping;      /* the rest of a line that is too long */
    struct buf complaints; /* the end of stderr */
};

struct heard {
    char id[17];    /* empty if the line has none */
    json_t *answer; /* for the caller to free; NULL if it is too large, or no object */
};

void hearing_init(struct hearing *h);
void hearing_free(struct hearing *h);
/* Takes from stdout up to the end of a line, and returns whether it got that far. */
bool hearing_take(struct hearing *h, struct slice *bytes, struct heard *out);
void hearing_add_complaint(struct hearing *h, struct slice bytes);
/* The last line of stderr. */
struct slice hearing_last_words(const struct hearing *h);
