/* denial.h: why something was refused, and the grant that would have allowed it. */
#pragma once

#include "wire/host.h"
#include "json/json.h"

enum denial_reason {
    DENIAL_NO_RULE,
    DENIAL_PORT,       /* the host is allowed, on other ports */
    DENIAL_REQUEST,    /* its method or path */
    DENIAL_PRIVATE,    /* the address needs an explicit grant */
    DENIAL_FORBIDDEN,  /* the address cannot be granted */
    DENIAL_BAD_NAME,   /* `host` is empty, and `detail` has the name */
    DENIAL_MISMATCH,   /* SNI or Host names another place */
    DENIAL_PROTOCOL,   /* not something that the rule can be checked on */
    DENIAL_AMBIGUOUS,  /* malformed, or a server could read it differently */
    DENIAL_CREDENTIAL, /* one that hutch did not issue */
    DENIAL_SECRET,     /* it has expired, or cannot be used there */
    DENIAL_CERTIFICATE,
    DENIAL_CAP,      /* on bytes */
    DENIAL_LIMIT,    /* on connections */
    DENIAL_APPROVAL, /* it is under `ask`, and has none */
};

/* Text is cut to fit, and empty where it does not apply. It may come from a box. */
struct denial {
    enum denial_reason reason;
    struct host_name host;
    uint16_t port; /* 0 at a look-up */
    char method[33];
    char path[256];   /* without its query */
    char rule[256];   /* the one that came closest */
    char detail[256]; /* ends a sentence about the cause */
};

/* {host, port, reason, rule, grant, message, method, path}, each null where it does not apply, and
 * `detail`. `grant` is an option that is safe to paste in a shell. */
json_t *denial_describe(const struct denial *denial);
/* The least JSON that denial_read() needs: never more than DOOR_MAX_DENIAL bytes when written. */
json_t *denial_pack(const struct denial *denial);
/* Reads either form back, from anyone: grant and message are ignored. */
bool denial_read(const json_t *given, struct denial *out);
