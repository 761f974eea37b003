/* checks.h: doctor's checklist, from local files and from what a real box reported. */
#pragma once

#include "json/json.h"

struct trial {
    json_t *daemon; /* NULL if none could be reached */
    json_t *box;    /* NULL if none could be made */
    bool worked;    /* and it ran a command */
};

/* An array of {name, status, detail, fix}. status is ok, warn or fail; fix may be null. */
json_t *checks_make(const struct trial *trial);
