/* endpoint.h: the base URL of a model's API. No I/O. */
#pragma once

#include "wire/host.h"

enum { ENDPOINT_MAX_URL = 1024 };

struct endpoint {
    char url[ENDPOINT_MAX_URL + 1]; /* no final slash, and safe between quotes of any language */
    struct host_name host;
    uint16_t port;
    bool has_tls; /* if not, it is on loopback */
};

/* `origin` names it in errors, which never quote it: it may hold a password. */
int endpoint_parse(const char *url, const char *origin, struct endpoint *out, struct err *e);
