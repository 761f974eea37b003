/* decide.h: the pure functions that the gate enforces and `hutch policy explain` prints.
 *
 * Rules add up, with one exception: where a rule for a host and port is pinned or private, less
 * specific rules do not apply there, so that @public never borrows a private address. Every cap
 * that matches applies. What these functions return borrows from the policy. */
#pragma once

#include "policy/budget/prices.h"
#include "policy/compile.h"
#include "policy/denial.h"
#include "wire/launcher.h"

struct policy;

struct policy *policy_load(const json_t *revision, struct err *e);
/* Accepts NULL. */
void policy_free(struct policy *policy);

const json_t *policy_revision(const struct policy *policy);
/* Whether a cap on dollars applies. At first, that is whether the revision has one. */
void policy_cap_dollars(struct policy *policy, bool caps_dollars);
/* The texts of the rules that reach a host that is not metered. */
json_t *policy_unmetered(const struct policy *policy);

enum { POLICY_MAX_PORTS = 64, POLICY_MAX_CAPS = 8 };

/* The ports granted for a name, or 0 and a denial. The door's own service is always there. */
size_t policy_lookup(const struct policy *policy, const struct host_name *host,
                     uint16_t ports[POLICY_MAX_PORTS], struct denial *denial);

struct byte_cap {
    const char *key;           /* the same in every revision that has this cap */
    uint64_t upload, download; /* over the box's life; UINT64_MAX for none */
};

/* The nth cap in force; each key comes once. False after the last. */
bool policy_cap(const struct policy *policy, size_t n, struct byte_cap *out);

struct route_grant {
    const char *rule; /* the most specific that applies */
    enum { ROUTE_RESOLVE, ROUTE_ADDRESS, ROUTE_BOX, ROUTE_SERVICE } kind;
    struct address address;  /* pinned, or the host itself */
    const char *box;         /* a name or an id */
    uint16_t port;           /* to dial */
    bool pinned, private;    /* a pin is private too */
    bool restricts_requests; /* so nothing but HTTP may pass */
    bool has_secret, wants_identity;
    struct tariff tariff;
    bool bounds_spending; /* it is metered, and dollars are capped; so requests are restricted */
    size_t cap_count;
    struct byte_cap caps[POLICY_MAX_CAPS];
};

static inline bool route_opens_tls(const struct route_grant *route)
{
    return route->restricts_requests || route->has_secret || route->wants_identity;
}

bool policy_connect(const struct policy *policy, const struct host_name *host, uint16_t port,
                    struct route_grant *out, struct denial *denial);

/* What only the caller can know about an address. */
struct address_facts {
    bool is_this_machine;
    bool is_own_listener; /* with the port that would be dialled */
};
/* Whether a connection to host and port, which has this route, may dial this address. */
bool policy_vet(const struct route_grant *route, const struct host_name *host, uint16_t port,
                const struct address *address, struct address_facts facts, struct denial *denial);

/* `target` is the path and query as they were sent. Returns the rule that allows it, or NULL. */
const char *policy_request(const struct policy *policy, const struct host_name *host, uint16_t port,
                           struct slice method, struct slice target, struct denial *denial);

struct secret_binding {
    const char *name;
    enum {
        SECRET_SWAPPED,  /* for its placeholder: in a header, in Basic, or as a database password */
        SECRET_HEADER,   /* on every request: `key` is the header, and `prefix` precedes it */
        SECRET_BASIC,    /* on every request: `key` is the user */
        SECRET_QUERY,    /* on every request: `key` is the parameter */
        SECRET_POSTGRES, /* `key` is the user, and `database` is the only one unless NULL */
    } position;
    const char *key, *prefix, *database;
    bool allows_foreign_credentials;
    bool allows_plain_http; /* only for hosts on loopback */
    const json_t *mirror;   /* policy's own */
};
size_t policy_secrets(const struct policy *policy, const struct host_name *host, uint16_t port,
                      const struct secret_binding *out[POLICY_MAX_SECRETS]);

/* Whether it goes into this request. A mirror's credential goes only into downloads from that
 * mirror, whatever other rules allow on its host. */
bool policy_secret_applies(const struct secret_binding *secret, struct slice method,
                           struct slice target);

/* The nth rule that names a loopback host, such as localhost. False after the last. */
bool policy_forward(const struct policy *policy, size_t n, struct host_name *host, uint16_t *port);

/* Whether a connection made under `before` must be closed: a rule or a secret of its has gone or
 * changed, or it goes elsewhere now, or TLS is opened now and was not. */
bool policy_breaks_connection(const struct policy *before, const struct policy *after,
                              const struct host_name *host, uint16_t port);

/* What a box is told of itself: {profile, allow: [RULE], secrets: [{name, placeholder, hosts}],
 * drive?}, with no pinned address, host path or host command. */
json_t *policy_describe_for_box(const struct policy *policy);
bool policy_has_drive(const struct policy *policy);
