/* local_policy.h: the manifest, --policy, --profile, --allow and --secret, compiled here as the
 * daemon will compile them: to report bad input early, and to learn what we must supply. */
#pragma once

#include "cli/args.h"
#include "policy/compile.h"

/* Start one zeroed. What was not given stays NULL. */
struct local_policy {
    json_t *manifest, *file;
    char *manifest_path;
    const char *file_path, *profile;
    struct buf file_text;
    json_t *allow, *secrets, *mirrors;
    int64_t default_ttl_seconds; /* may be set beforehand, as in policy_inputs */
    const json_t *box;           /* borrowed: the create request that it was compiled for */
    json_t *revision;
};

#define AUTO_LOCAL_POLICY __attribute__((cleanup(local_policy_free)))

int local_policy_read_manifest(struct local_policy *p, struct err *e);
int local_policy_read_file(struct local_policy *p, const char *path, struct err *e);
/* The manifest, and all that the options name. */
int local_policy_read(struct local_policy *p, const struct args *args, struct err *e);
bool local_policy_is_empty(const struct local_policy *p);
/* Asks the package managers that its presets name. */
int local_policy_find_mirrors(struct local_policy *p, struct err *e);
/* Finds the mirrors and sets `revision`. `box` is a create request, or NULL. */
int local_policy_compile(struct local_policy *p, const json_t *box, struct err *e);
/* Adds policy, allow, secrets and mirrors to a request. */
void local_policy_put(const struct local_policy *p, json_t *request);
/* A path in a secret's `from`, made absolute: it starts at the file that has this secret. For the
 * caller to free. */
char *local_policy_path(const struct local_policy *p, const char *secret, const char *path);
void local_policy_free(struct local_policy *p);
