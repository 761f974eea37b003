/* explanation.h: what a revision decides about one destination, by the functions that the gate
 * calls and in the same order. Nothing is resolved or dialled. */
#pragma once

#include "policy/decide.h"

struct question {
    struct host_name host;
    uint16_t port; /* 0 asks about the name: 443 if that is granted, or else the first */
    const char *method, *path; /* NULL to leave requests out */
    struct address address;    /* what the name resolves to; ADDRESS_NONE to leave that out */
};

/* {allowed, host, port, ports, denial}, and if a connection is allowed {rule, origin, to, tls,
 * restricts_requests, identity, secrets, caps}. docs/policy.md describes them. */
json_t *explanation_make(const json_t *revision, const struct question *question, struct err *e);
