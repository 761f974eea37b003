/* answer.h: the responses that the gate gives by itself. Each is JSON. */
#pragma once

#include "gate/inspect/exchange.h"

/* Start one zeroed; it has a status once it is set. */
struct answer {
    int status;
    const char *kind; /* for EXCHANGE_OWN_HEADER */
    struct buf body;
    char length[24];
};

void answer_denial(struct answer *answer, int status, const struct denial *denial);
/* For an upstream that could not be reached or understood. */
void answer_failure(struct answer *answer, const char *cause, const char *remedy);
/* The door's own service. It gives no answer to a request that is for the daemon. */
void answer_service(struct answer *answer, const struct conn *conn, struct message *request);

void answer_head(const struct answer *answer, struct message *head);
