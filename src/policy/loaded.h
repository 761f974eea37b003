/* loaded.h: the inside of a loaded policy. Everything borrows from its copy of the revision. */
#pragma once

#include "policy/decide.h"
#include "policy/grant.h"

struct capped_place {
    const struct hosts *hosts;
    uint16_t port;
    size_t cap; /* an index */
};

struct bound_place {
    struct hosts hosts;
    uint16_t port;
    const struct secret_binding *binding;
};

struct policy {
    json_t *revision;
    struct grants grants;
    struct grants caps_only; /* the ceiling's, and those kept of revoked rules */
    bool caps_everything;    /* with the first cap */
    bool caps_dollars;
    size_t cap_count, place_count, binding_count, bound_count;
    struct byte_cap *caps;
    struct capped_place *places;
    struct secret_binding bindings[POLICY_MAX_SECRETS];
    struct bound_place *bound; /* those of one binding are together */
};

static inline void policy_drop(struct policy **policy)
{
    policy_free(*policy);
}

#define AUTO_POLICY __attribute__((cleanup(policy_drop)))

/* Of a rule or a revision. */
bool policy_has_cap(const json_t *settings);
/* Puts the caps on all of these hosts in route. False if they do not fit. */
bool policy_gather_caps(const struct policy *policy, const struct hosts *hosts, uint16_t port,
                        struct route_grant *route);
