/* state.h: what the two halves of an exchange share. */
#pragma once

#include "gate/inspect/answer.h"
#include "gate/inspect/credentials.h"
#include "gate/inspect/filter.h"
#include "gate/spending/bill.h"

struct exchange {
    struct conn *conn;
    char method[HTTP_MAX_METHOD + 1], path[256]; /* cut to fit */
    char *rule;                                  /* NULL unless the request was let through */
    json_t *used;                                /* the names of the secrets that it carried */
    bool wants_websocket;
    int status; /* of the final response; 0 before it */
    struct answer answer;
    struct shelf shelf;
    struct bill *bill; /* NULL unless it costs money */
    bool is_final;     /* our answer: the same request would get it again */

    struct scrubber scrubber;
    size_t own_needles; /* those from when the request was made; the rest follow the box */
    uint64_t updates_seen;
    struct filter *filter;       /* NULL if the body is left alone */
    LIST_ENTRY(exchange) costly; /* while its decoding may take megabytes */
    size_t cost;                 /* what that takes now */
    bool is_too_costly;
};

/* In billing.c. False once the request has been refused. */
bool exchange_open_bill(struct exchange *x, struct message *request);
