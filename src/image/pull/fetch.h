/* fetch.h: getting one document or blob, through redirects, failures and pauses. */
#pragma once

#include "image/blob.h"
#include "image/pull/transfer.h"

#define AUTO_FETCH __attribute__((cleanup(fetch_drop)))

enum fetch_status {
    FETCH_FAILED = -1,
    FETCH_RUNNING,
    FETCH_DONE,
    FETCH_CHALLENGED, /* by its own origin. Step it again to repeat the request. */
};

/* Start one zeroed but for the first group. */
struct fetch {
    struct client *client;
    const struct origin *registry; /* whose referrals are followed */
    char *url;                     /* owned */
    const char *accept, *form;
    const char *authorization; /* sent to the URL's own origin alone; may change between steps */
    bool discreet;             /* the user has a login, so a server's words are never repeated */
    char what[320];            /* such as "the layer sha256:0123456789ab" */
    struct buf *document;      /* where the body goes; or else */
    struct blob_writer *blob;  /* which it goes on with, and leaves whole but unfinished */

    struct transfer transfer; /* the last, also once it has ended */
    struct origin origin;     /* of that */
    bool running;
    char *location; /* to which it has been redirected */
    bool strayed;   /* to another origin */
    int redirects, attempts, setbacks;
    uint64_t furthest;
    int64_t resumes_at;
};

/* Call it after each client_turn(). */
enum fetch_status fetch_step(struct fetch *f, struct err *e);
/* Steps it until it is no longer running. */
enum fetch_status fetch_await(struct fetch *f, struct err *e);
void fetch_drop(struct fetch *f);

/* From refusal.c: why its last transfer, which has ended, was no success. Returns -1. */
int fetch_explain(const struct fetch *f, struct err *e);
