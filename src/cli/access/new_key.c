#include "cli/access/new_key.h"

#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/local_policy.h"
#include "cli/new_process.h"
#include "cli/secrets.h"
#include "cli/upstream.h"

static int refuse_commands(const json_t *revision, struct err *e)
{
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(revision, "secrets"), name, secret) {
        if (json_object_get(json_object_get(secret, "from"), "command")) {
            err_set(e, &ERR_UNSUPPORTED, "a key cannot have the secret %s from a host command",
                    name);
            return err_remedy(e, "Keep it in the store, with `hutch secret set`.");
        }
    }
    return 0;
}

/* Adds what boxes of one profile need from us. */
static int supply_profile(const struct args *args, const char *profile, json_t *grants,
                          struct err *e)
{
    AUTO_LOCAL_POLICY struct local_policy policy = {0};
    if (local_policy_read(&policy, args, e) < 0)
        return -1;
    policy.profile = profile;
    if (local_policy_compile(&policy, NULL, e) < 0 || refuse_commands(policy.revision, e) < 0)
        return -1;
    AUTO_JSON json_t *mirrors = json_incref(json_object_get(grants, "mirrors"));
    local_policy_put(&policy, grants);
    json_object_update_missing(json_object_get(grants, "mirrors"), mirrors);
    bool goes_out = json_array_size(json_object_get(policy.revision, "rules")) > 0;
    if ((goes_out || args_has(args, OPT_CA)) && upstream_put(args, grants, e) < 0)
        return -1;
    static const struct grants no_mounts;
    return secrets_supply(&policy, &no_mounts, grants, NULL, e);
}

static json_t *gather_grants(const struct args *args, const json_t *request, struct err *e)
{
    AUTO_LOCAL_POLICY struct local_policy local = {0};
    if (local_policy_read_manifest(&local, e) < 0)
        return NULL;
    const json_t *profiles = json_object_get(request, "profiles");
    const json_t *principal = json_object_get(json_object_get(local.manifest, "principals"),
                                              field_text(request, "principal"));
    profiles = profiles ? profiles : json_object_get(principal, "profiles");
    AUTO_JSON json_t *grants = json_object();
    for (size_t i = 0; i == 0 || i < json_array_size(profiles); i++)
        if (supply_profile(args, json_string_value(json_array_get(profiles, i)), grants, e) < 0)
            return NULL;
    return json_incref(grants);
}

json_t *new_key_create(const struct args *args, json_t *request, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *taken = request;
    json_object_update_new(taken, json_pack("{s:s*,s:s*,s:o*}", "principal",
                                            args_text(args, OPT_PRINCIPAL), "name",
                                            args_text(args, OPT_KEY_NAME), "profiles",
                                            args_array(args, OPT_KEY_PROFILE)));
    if (args_has(args, OPT_EXPIRES))
        json_object_set_new(taken, "expires", json_duration(args_number(args, OPT_EXPIRES, 0)));
    if (args_has(args, OPT_MAX_BOXES))
        json_object_set_new(taken, "max_boxes",
                            json_integer((json_int_t)args_number(args, OPT_MAX_BOXES, 0)));
    if (args_has(args, OPT_RATE))
        json_object_set_new(taken, "rate",
                            json_integer((json_int_t)args_number(args, OPT_RATE, 0)));
    if (json_object_set_new(taken, "grants", gather_grants(args, taken, e)) < 0)
        return NULL;
    AUTO_BUF struct buf url = api_url("/v1/keys");
    json_t *key = api_call(conn, API_POST_ONCE, &url, taken, e);
    if (!key && e->kind == &ERR_DAEMON_LOST)
        err_remedy(e, "See whether it was made with `hutch key ls`, and try again.");
    return key;
}
