/* credentials.h: a request to a host with bound secrets: refusing credentials that hutch did not
 * issue, and putting in those that it did. */
#pragma once

#include "gate/inspect/fields.h"
#include "gate/inspect/scrub.h"

enum {
    CREDENTIAL_MAX = 16 * 1024,         /* of one secret's value */
    CREDENTIAL_MAX_REWRITE = 64 * 1024, /* of all that is rewritten in one request */
    COOKIES_KEPT = 512,                 /* for each box */
};

/* The secrets of one host and port. It borrows from the box's policy. */
struct bound {
    const struct box *box;
    const struct host_name *host;
    size_t count;
    const struct secret_binding *bindings[POLICY_MAX_SECRETS];
};

static inline void bound_find(const struct conn *conn, struct bound *out)
{
    out->box = conn->box;
    out->host = &conn->host;
    out->count = conn->route.has_secret
                     ? policy_secrets(conn->box->policy, &conn->host, conn->port, out->bindings)
                     : 0;
}

/* Only if every secret there does. */
bool bound_allows_foreign(const struct bound *bound);

struct complaint {
    char text[256]; /* a denial's detail */
};

/* False if the request, as the box sent it, has a credential of someone else's. */
bool credentials_are_ours(const struct bound *bound, const struct message *request,
                          struct complaint *why);
bool credentials_admit_header(const struct bound *bound, const struct http_header *header);
/* A cookie that a host gave to a box is no foreign credential there. */
void credentials_note_cookie(const struct box *box, const struct host_name *host,
                             struct slice set_cookie);

struct injection {
    bool secure;
    bool does_what_it_says; /* if not, a GET need not be a download */
    int64_t now_ms;
    struct shelf *shelf;
    struct scrubber *scrubber; /* gains what only the request shows, such as Basic's text */
    json_t *used;              /* an array, which gains the secrets' names */
};

/* False if a secret that the request needs cannot be used; it must not be sent then. */
bool credentials_inject(const struct bound *bound, const struct injection *how,
                        struct message *request, struct complaint *why);
/* Has the secrets' present values looked for. */
void credentials_watch(const struct bound *bound, struct scrubber *scrubber);

/* Appends the USER:PASSWORD of a Basic credential. False if the value is not one. */
bool basic_decode(struct buf *out, struct slice value);
