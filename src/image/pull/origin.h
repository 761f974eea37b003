/* origin.h: where a URL leads, and whether a pull may go there or tell it a secret. No I/O. */
#pragma once

#include "wire/host.h"

struct origin {
    bool tls;
    struct host_name host;
    uint16_t port;
};

/* Only http and https, with no user in them. No error quotes the URL, which may be signed. */
int origin_parse(const char *url, struct origin *out, struct err *e);
bool origin_equals(const struct origin *a, const struct origin *b);
bool origin_is_local(const struct origin *origin);
/* Nobody on the way could read what is sent there. */
bool origin_is_private(const struct origin *origin);
/* Without a port that goes without saying. */
struct host_text origin_text(const struct origin *origin);
/* Whether a registry may send us there, for a token or by a redirect. */
int origin_check_referral(const struct origin *registry, const struct origin *to, struct err *e);
