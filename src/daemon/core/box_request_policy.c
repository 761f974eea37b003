/* What the manifest, a key and a snapshot make of a request, before it is read. */
#include "daemon/core/box_request.h"

#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/access/key_grants.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/door/environment.h"
#include "daemon/core/snapshots/fit.h"
#include "policy/box_settings.h"
#include "policy/compile.h"
#include "policy/key.h"

int box_request_check_endless(const json_t *manifest, struct err *e)
{
    int64_t longest = policy_longest_ttl(manifest);
    if (longest == INT64_MAX)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "the manifest's ceiling does not allow a box without a ttl");
    return err_remedy(e, "Add --ttl, of at most %s, or have the ceiling's ttl removed.",
                      units_duration(longest).text);
}

/* A profile's ttl gives way, as it does to --ttl. The ceiling's does not. */
static int lift_ttl(const json_t *body, const json_t *manifest, json_t *governed, struct err *e)
{
    const json_t *ttl = json_object_get(json_object_get(body, "limits"), "ttl");
    if (!json_is_true(json_object_get(body, "persistent")) || (ttl && !json_is_null(ttl)))
        return 0;
    json_object_set_new(governed, "limits", json_copy(json_object_get(governed, "limits")));
    json_object_del(json_object_get(governed, "limits"), "ttl");
    return box_request_check_endless(manifest, e);
}

/* A paused box still takes up room, so it is kept no longer than it could be renewed for. */
static void bound_pause(const json_t *manifest, struct box_request *request)
{
    uint64_t longest = min_u64((uint64_t)policy_longest_ttl(manifest),
                               (uint64_t)policy_longest_ttl_for_key(request->grants.policy));
    if (json_number_value(json_object_get(request->settings, "keep_paused")) * 1000 >
        (double)longest)
        json_object_set_new(request->settings, "keep_paused", json_thousandths(longest));
}

static bool has_limit(const json_t *governed, const char *key)
{
    return json_object_get(json_object_get(governed, "limits"), key);
}

/* What a snapshot calls for must be within the ceiling too. */
static int follow_snapshot(const json_t *body, const json_t *manifest,
                           const struct box_request *request, json_t *governed, struct err *e)
{
    if (!fit_fill_request(body, governed))
        return 0;
    const struct policy_inputs inputs = {.manifest = manifest, .box = governed};
    AUTO_JSON json_t *settled =
        box_settings(&inputs, NULL, json_text_at(request->grants.policy, "risk", NULL), e);
    return settled ? 0 : -1;
}

static int parse(const json_t *body, const json_t *manifest, const struct caller *caller,
                 struct box_request *out, struct err *e)
{
    if (box_request_check_form(body, out, e) < 0 ||
        (caller->key ? key_grants_create(caller, body, manifest, &out->grants, e)
                     : grants_create(body, manifest, &out->grants, e)) < 0)
        return -1;
    AUTO_JSON json_t *governed = body ? json_copy((json_t *)body) : json_object();
    json_object_update(governed, json_object_get(out->grants.policy, "box"));
    out->digest = box_request_digest(body);
    const json_t *given = json_object_get(body, "server_secrets");
    if (json_object_get(out->grants.policy, "servers") && (!given || json_is_null(given)))
        json_object_set_new(governed, "server_secrets", json_object());
    /* A limit that only a snapshot calls for may have a substitute, as a default may. */
    bool cpus_required = has_limit(governed, "cpus"),
         memory_required = has_limit(governed, "memory");
    if (broker_check_request(body, manifest, &out->grants, e) < 0 ||
        lift_ttl(body, manifest, governed, e) < 0 ||
        follow_snapshot(body, manifest, out, governed, e) < 0 ||
        box_request_read(governed, caller->principal, out, e) < 0)
        return -1;
    bound_pause(manifest, out);
    if (caller->key)
        json_object_set_new(out->settings, "key", json_string(caller->key->id));
    out->spec.limits.cpus_required = cpus_required;
    out->spec.limits.memory_required = memory_required;
    return environment_check_request(&out->grants, out, e);
}

struct box_request *box_request_parse(const json_t *body, const json_t *manifest,
                                      const struct caller *caller, struct err *e)
{
    struct box_request *request = box_request_new(NULL);
    request->may_take_spare = true;
    box_request_place(request, manifest);
    if (parse(body, manifest, caller, request, e) == 0)
        return request;
    box_request_free(request);
    return NULL;
}
