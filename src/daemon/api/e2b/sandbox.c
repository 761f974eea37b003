#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/preview/preview.h"
#include "policy/key.h"

#include <string.h>

const char *sandbox_label(const struct box *box, const char *name)
{
    return json_text_at(json_object_get(box->settings, "labels"), name, NULL);
}

bool sandbox_is_one(const struct box *box)
{
    return sandbox_label(box, SANDBOX_TEMPLATE);
}

bool sandbox_is_paused(const struct box *box)
{
    return box->pause == PAUSE_REQUEST;
}

int sandbox_check(const struct box *box, struct err *e)
{
    if (sandbox_is_one(box))
        return box_check_alive(box, e);
    err_set(e, &ERR_NO_BOX, "box %s was not made through E2B's API", box->id);
    return err_remedy(e, "Take a snapshot of it, and use that as a template.");
}

/* Any other name goes to a resolver, and so would give its token away. */
bool sandbox_can_be_public(const struct exchange *x)
{
    return strcmp(x->peer->port->domain, "localhost") == 0 && !port_is_secure(x);
}

/* Without a domain, a client would make up names under the hosted service's. */
static json_t *domain_of(const struct exchange *x, const struct box *box, const struct token *ports)
{
    struct host_text domain;
    bool is_secure;
    if (preview_domain(x, &domain, &is_secure, &(struct err){0}) < 0)
        return json_string("no-previews.invalid");
    bool is_public = sandbox_can_be_public(x) && !sandbox_label(box, SANDBOX_PRIVATE);
    return is_public ? json_sprintf("%s.%s", ports->text, domain.text) : json_string(domain.text);
}

int sandbox_cpu_count(const struct box *box)
{
    double cpus =
        json_number_value(json_object_get(json_object_get(box->settings, "limits"), "cpus"));
    return (int)(cpus + 0.999);
}

int64_t sandbox_ttl(const struct box *box)
{
    const json_t *ttl = json_object_get(json_object_get(box->settings, "limits"), "ttl");
    return (int64_t)(json_number_value(ttl) * 1000);
}

int64_t sandbox_usual_ttl(const struct box *box)
{
    return (int64_t)min_u64(SECONDS(E2B_USUAL_TIMEOUT),
                            policy_longest_ttl_for_key(box->door.grants.policy));
}

struct call_request sandbox_renewal(const char *id, int64_t ttl)
{
    return (struct call_request){"POST", E2B_BOX "/renew", id,
                                 .body =
                                     json_pack("{s:o}", "ttl", json_thousandths((uint64_t)ttl))};
}

static json_t *identify(const struct box *box)
{
    const char *template = sandbox_label(box, SANDBOX_TEMPLATE);
    return json_pack("{s:s,s:s,s:s,s:s,s:s,s:i,s:I}", "sandboxID", box->id, "templateID", template,
                     "alias", template, "clientID", "hutch", "envdVersion", E2B_ENVD_VERSION,
                     "cpuCount", sandbox_cpu_count(box), "memoryMB",
                     (json_int_t)(box_limit(box, "memory") >> 20));
}

json_t *sandbox_hand_out(const struct exchange *x, struct box *box, struct err *e)
{
    struct token envd, ports;
    if (sandbox_check(box, e) < 0 || token_make(&x->caller, box->id, SANDBOX_TOKEN, &envd, e) < 0 ||
        token_make(&x->caller, box->id, PREVIEW_ALL_PORTS, &ports, e) < 0)
        return NULL;
    notes_add_token(box, slice_str(envd.text));
    json_t *sandbox = identify(box);
    json_object_update_new(sandbox, json_pack("{s:s,s:s,s:o}", "envdAccessToken", envd.text,
                                              "trafficAccessToken", ports.text, "domain",
                                              domain_of(x, box, &ports)));
    return sandbox;
}

static json_t *metadata_of(const struct box *box)
{
    json_t *metadata = json_object(), *value;
    const char *name;
    json_object_foreach (json_object_get(box->settings, "labels"), name, value)
        if (!text_starts_with(name, SANDBOX_LABELS))
            json_object_set(metadata, name, value);
    return metadata;
}

json_t *sandbox_describe(const struct box *box)
{
    struct timestamp end = clock_format(box->expires_at);
    bool is_paused = sandbox_is_paused(box);
    double kept = json_number_value(json_object_get(box->settings, "keep_paused"));
    json_t *sandbox = identify(box);
    json_object_update_new(
        sandbox,
        json_pack("{s:s,s:s,s:s,s:I,s:o,s:[],s:I,s:s?}", "state", is_paused ? "paused" : "running",
                  "startedAt", clock_format(box->created_at).text, "endAt", end.text, "diskSizeMB",
                  (json_int_t)(box_limit(box, "disk") >> 20), "metadata", metadata_of(box),
                  "volumeMounts", "pausedRetentionSeconds", (json_int_t)kept, "expiresAt",
                  is_paused ? (const char *)end.text : NULL));
    return sandbox;
}
