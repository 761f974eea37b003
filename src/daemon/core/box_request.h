/* box_request.h: a request for a box, checked and with its defaults filled in. */
#pragma once

#include "daemon/core/command.h"
#include "daemon/tier/tier.h"

struct box_request {
    const struct tier *tier;
    struct launch_spec spec;
    json_t *settings; /* what stays the same for the box's life, in the API's shape */
    struct buf
        guest_settings; /* for the first HELLO; the environment is here, and is never stored */
    int64_t ttl;
    bool keep_out, has_main;
    struct command main;
    char digest[17]; /* tells a repeated request from another one */
};

/* Gives the box a new id. The caller frees the request. */
struct box_request *box_request_parse(const json_t *body, const char *principal, struct err *e);
/* Accepts NULL. */
void box_request_free(struct box_request *request);
/* The guest's settings that follow from limits and rights alone. */
void box_request_put_guest_settings(const struct launch_spec *spec, struct buf *out);
