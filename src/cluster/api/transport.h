/* transport.h: one HTTPS exchange with the API server, by libcurl in our own loop. */
#pragma once

#include "cluster/api/credentials.h"
#include "loop/loop.h"

#include <curl/curl.h>

/* The caller sets the first five members, and zeroes the rest. */
struct exchange {
    const char *method, *path, *body; /* borrowed; the body is JSON, or NULL */
    struct task *owner;               /* woken when bytes arrive, and at the end */
    struct buf received;              /* the owner may consume it meanwhile */

    bool ended;
    CURLcode code;
    long status; /* 0 until an answer begins */
    int64_t retry_after;
    char detail[CURL_ERROR_SIZE];
    CURL *easy;
    struct curl_slist *headers;
};

/* Takes the credentials, for all later exchanges. */
int transport_open(struct credentials *credentials, struct err *e);
/* NULL before that. */
const char *transport_server(void);
/* It ends within `patience`, one way or another. */
void exchange_start(struct exchange *x, int64_t patience);
/* Why an exchange that has ended was no success, in the server's words if it gave any. */
void exchange_explain(const struct exchange *x, struct err *e);
/* Leaves it as it was before the start. */
void exchange_drop(struct exchange *x);
