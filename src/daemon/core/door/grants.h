/* grants.h: all that a box may do beyond its door, as one value. A change makes a new one. */
#pragma once

#include "json/json.h"

#define AUTO_GRANTS __attribute__((cleanup(grants_clear)))

/* The members of a request that this file reads. */
#define GRANTS_KEYS "allow secrets secret_values mirrors upstream"

struct grants {
    /* In the box's record. */
    json_t *policy;   /* a revision of policy/compile.h */
    json_t *revision; /* its hash */
    json_t *sources;  /* {NAME: the API's word for where that secret comes from} */
    json_t *env;      /* what furnishing has added for the box's commands */

    /* Sealed, and so NULL in a box that has ended. */
    /* {NAME: {value} | {store} | {command: HANDLE, copy_of?, value?, expires_at?, renew_at?}}. An
     * entry that a change leaves alone is shared by both values, and leases.c renews it in place.
     */
    json_t *secrets;
    json_t *upstream;
    json_t *furnished; /* all the mirrors in force, like those below */

    /* Not stored: the request's mirrors that are in force, without their secrets. */
    json_t *mirrors;
};

/* These fill *out, which starts zeroed and is the caller's to free even on failure. */
int grants_create(const json_t *request, const json_t *manifest, struct grants *out, struct err *e);
int grants_widen(const struct grants *now, const json_t *request, const json_t *manifest,
                 struct grants *out, struct err *e);
int grants_narrow(const struct grants *now, const json_t *request, struct grants *out,
                  struct err *e);
/* The same grants again. They share each secret's entry. */
void grants_copy(const struct grants *now, struct grants *out);
/* A fork's: `policy`, which it takes and which is no wider, with `now`'s secrets as far as it has
 * them. It mints its own values. */
void grants_inherit(const struct grants *now, json_t *policy, struct grants *out);
void grants_clear(struct grants *grants);

bool grants_have_rules(const struct grants *grants);
/* SHA-256 of the revision's canonical JSON, as a string. */
json_t *grants_hash(const json_t *policy);
/* A digest of all that decides which files are put in a box for them. */
json_t *grants_furnishing(const struct grants *grants);
/* A copy of a create request from which all that is or leads to a secret has been taken. */
json_t *grants_censor(const json_t *request);

/* The steps of making grants, for access/key_grants.c. What they put in *mirrors and *file is the
 * caller's. */
struct fields;
struct policy_inputs;
int grants_read_inputs(struct fields *f, struct policy_inputs *inputs, json_t **mirrors);
int grants_read_file(struct fields *f, json_t **file);
/* Once out->policy has been made, or has failed to be. */
int grants_complete(const struct grants *now, const json_t *request, struct grants *out,
                    struct err *e);

/* In values.c. */
/* Fails if secret_values swaps a source that the manifest's ceiling has fixed for another. */
int grants_check_sources(const json_t *request, const json_t *manifest, struct err *e);
/* Gives each secret of out->policy an entry: from the request, from `now`, or from the store. */
int grants_bind_secrets(const struct grants *now, const json_t *request, struct grants *out,
                        struct err *e);
/* {NAME: {value, expires_at?}}, with what the store holds at this moment. */
json_t *grants_values(const struct grants *grants);
