/* transfer.h: single HTTP requests through libcurl, several at a time on one thread. Nothing here
 * follows a redirect or tries again. */
#pragma once

#include "image/pull/origin.h"
#include "json/json.h"

#include <curl/curl.h>

/* What all of a pull's transfers share. */
struct client {
    CURLM *multi;
    const json_t *upstream;
    int64_t timeout;
    const char *bundle;     /* the system's authorities, unless libcurl's directory has them */
    struct buf authorities; /* in place of the bundle, if the caller has more */
    bool was_answered;      /* by anyone, so that the network is known to work */
    /* What the user is told. `notice` takes the place of `stage` for a while. */
    char stage[100], notice[100];
    int64_t notice_ends;
    uint64_t done, total;
    json_t *warnings;
};

int client_open(struct client *c, const json_t *upstream, int64_t timeout, struct err *e);
/* Waits a moment, moves every transfer on, and reports progress. Fails if the daemon gives up. */
int client_turn(struct client *c, struct err *e);
void client_close(struct client *c);

/* The strings are copied, and all but url may be NULL. */
struct transfer_request {
    const char *url;
    const struct origin *origin;
    const char *accept, *authorization;
    const char *form; /* makes it a POST */
    uint64_t offset;
    bool heeds_warnings;
};

/* Start one zeroed but for the first two. */
struct transfer {
    /* Gets the body of a 200 or a 206. If it fails, so does the transfer, with `failure`. */
    int (*take)(struct transfer *t, struct slice bytes, struct err *e);
    void *context;

    long status; /* 0 until the head has come */
    uint64_t received;
    struct buf challenges; /* each WWW-Authenticate, with commas between */
    struct buf complaint;  /* the start of any other body */
    char content_range[80], content_digest[80];

    bool ended;
    CURLcode code;      /* CURLE_OPERATION_TIMEDOUT for a stall */
    struct err failure; /* has a kind if we ourselves stopped it */
    char detail[CURL_ERROR_SIZE];
    bool proxied;

    struct client *client;
    bool heeds_warnings;
    CURL *easy;
    struct curl_slist *headers;
    uint64_t head_size, since_mark;
    int64_t marked_at;
};

/* Forgets the last request. */
int transfer_start(struct transfer *t, struct client *c, const struct transfer_request *request,
                   struct err *e);
/* Also ends one that has stalled. */
bool transfer_has_ended(struct transfer *t);
/* These three are of one that has ended. The URL is NULL unless it redirects. */
const char *transfer_location(const struct transfer *t);
int64_t transfer_retry_after_ms(const struct transfer *t);
long transfer_tunnel_status(const struct transfer *t); /* the proxy's answer to CONNECT, or 0 */
void transfer_drop(struct transfer *t);
