/* compile.h: manifest, profile and flags become one value, a revision. Client and daemon make the
 * same calls: the client to learn what it must supply, the daemon to decide.
 *
 * A revision is JSON with no secret in it. It is stored with its box, so its "version" changes
 * whenever its meaning does. Outside this folder these members may be read:
 *   profile   the name
 *   risk      "low", "medium", "high" or null
 *   box       what the profile and the ceiling make of image, isolation, root and limits: those
 *             members of a create request, with the request's own values included
 *   rules     [{rule, origin, ...}]: its text, as --allow takes it, and where it came from
 *   secrets   {NAME: {hosts: ["HOST:PORT"], from, ...}}. `from` is one of {env: VARIABLE},
 *             {file: PATH}, {store: NAME}, {command: ARGV, ttl: SECONDS, revoke?: ARGV} and
 *             {mirror: PRESET, index: N}, which is the credential of that entry of `mirrors`
 *   presets   the names of the package presets in force, such as ["pip"]
 *   drive     the rules of drive.h, if it has any
 *   warnings  [TEXT], for whoever made the box */
#pragma once

#include "json/json.h"

enum { POLICY_MAX_RULES = 1024, POLICY_MAX_SECRETS = 64, POLICY_MAX_SECRET_NAME = 128 };

/* What a box has when nobody asks for a limit. */
enum { POLICY_DEFAULT_CPUS = 2, POLICY_DEFAULT_PIDS = 1024, POLICY_DEFAULT_TTL_SECONDS = 3600 };
#define POLICY_DEFAULT_MEMORY (UINT64_C(2) << 30)
#define POLICY_DEFAULT_DISK (UINT64_C(16) << 30)

/* Any member may be NULL. */
struct policy_inputs {
    const json_t *manifest, *file; /* from policy_parse() */
    const char *profile;           /* "default", or the file's only one */
    const json_t *box;             /* a create request: its image, isolation, root and limits */
    const json_t *allow;           /* [RULE]: text as --allow takes it, or an object as in a file */
    const json_t *secrets; /* ["NAME@HOST[:PORT]" or {name, hosts, as?}], from {env: NAME} */
    /* {PRESET: {urls: [{url, paths?, credential?: {basic: USER} | "bearer"}], ...}}, with no user
     * or password in a url. Other members are not policy's. */
    const json_t *mirrors;
    int64_t default_ttl_seconds; /* in place of the usual one, unless it is 0 */
};

/* The package presets that inputs name, as an array; each must be in `mirrors` to compile. */
json_t *policy_presets_wanted(const struct policy_inputs *inputs, struct err *e);
/* Refuses what passes the ceiling. */
json_t *policy_compile(const struct policy_inputs *inputs, struct err *e);
/* A new revision with the allow, secrets and mirrors of inputs, within its manifest's ceiling. A
 * secret whose name is there already takes the new source, and gains the host. */
json_t *policy_widen(const json_t *revision, const struct policy_inputs *inputs, struct err *e);
/* A new revision without these rules and these secrets (NAME or NAME@HOST[:PORT]); either may be
 * NULL. Fails if one matches nothing, or if a wider rule would leave it allowed. */
json_t *policy_narrow(const json_t *revision, const json_t *rules, const json_t *secrets,
                      struct err *e);

/* A revision's `secrets`, with just those of a list like that of the inputs. */
json_t *policy_read_secrets(const json_t *given, struct err *e);

/* The ceiling's ttl in milliseconds, or INT64_MAX. The manifest may be NULL. */
int64_t policy_longest_ttl(const json_t *manifest);

struct placeholder {
    char text[160];
};
/* What the variable holds in a box. It depends on the name alone, and carries no authority. */
struct placeholder policy_placeholder(const char *secret_name);
