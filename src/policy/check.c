#include "policy/review.h"

#include "base/blame.h"
#include "base/mem.h"
#include "policy/loaded.h"
#include "policy/preset.h"
#include "policy/profile.h"
#include "policy/revision.h"
#include "json/list.h"

/* The three things that together let text from outside make an agent give data away. */
struct exposure {
    json_t *private_data, *untrusted_content, *ways_out;
};

static bool can_send(const struct grant *grant)
{
    const json_t *methods = json_object_get(grant->rule, "methods");
    size_t reads = (size_t)list_has_text(methods, "GET") + list_has_text(methods, "HEAD");
    /* Where anyone can have a host, a GET's own URL carries data to them. */
    return !methods || json_array_size(methods) > reads || grant->hosts.kind != HOSTS_ONE;
}

static void weigh_grant(const struct policy *policy, const struct grant *grant, struct exposure *x)
{
    const struct secret_binding *secrets[POLICY_MAX_SECRETS];
    if (grant->standing == GRANT_ASK)
        return;
    if (grant->private) {
        list_add(x->private_data, json_string(grant->text));
        return;
    }
    /* With a secret bound, a model's API takes only the owner's key, so nobody else reads there. */
    bool is_model = grant->text[0] == '@' && preset_is_model_api(grant->text + 1);
    if (!is_model)
        list_add(x->untrusted_content, json_string(grant->text));
    if (is_model ? policy_secrets(policy, &grant->hosts.name, grant->port, secrets) == 0
                 : can_send(grant))
        list_add(x->ways_out, json_string(grant->text));
}

static void weigh(const struct policy *policy, const json_t *profile, struct exposure *x)
{
    static const char *const stores[] = {"drive", "memory", "servers"};
    const json_t *presets = json_object_get(policy->revision, "presets");
    for (size_t i = 0; i < policy->binding_count; i++)
        list_add(x->private_data, json_sprintf("secret %s", policy->bindings[i].name));
    for (size_t i = 0; i < ARRAY_LEN(stores); i++)
        if (json_object_size(json_object_get(profile, stores[i])) > 0)
            list_add(x->private_data, json_string(stores[i]));
    for (size_t i = 0; i < policy->grants.count; i++)
        weigh_grant(policy, &policy->grants.items[i], x);
    for (size_t i = 0; i < json_array_size(presets); i++)
        list_add(x->untrusted_content, json_sprintf("@%s", list_text(presets, i)));
}

static void warn_of_exposure(const struct policy *policy, const json_t *profile, json_t *messages)
{
    AUTO_JSON json_t *lists = json_pack("[[],[],[]]");
    struct exposure x = {json_array_get(lists, 0), json_array_get(lists, 1),
                         json_array_get(lists, 2)};
    weigh(policy, profile, &x);
    if (!json_array_size(x.private_data) || !json_array_size(x.untrusted_content) ||
        !json_array_size(x.ways_out))
        return;
    AUTO_BUF struct buf text = {.max = MIB(2)};
    buf_printf(&text, "it combines private data (");
    list_summarise(&text, x.private_data);
    buf_printf(&text, "), untrusted content (");
    list_summarise(&text, x.untrusted_content);
    buf_printf(&text, ") and a way out (");
    list_summarise(&text, x.ways_out);
    buf_printf(&text, "), so what the agent reads could make it send that data away; narrow the "
                      "way out with methods and paths, or split the work between two boxes");
    json_array_append_new(messages, json_lossy(buf_slice(&text)));
}

/* The messages for one profile, or NULL. */
static json_t *review(const struct policy_inputs *inputs, struct err *e)
{
    AUTO_JSON json_t *revision = revision_for_review(inputs, e);
    AUTO_POLICY struct policy *policy = revision ? policy_load(revision, e) : NULL;
    if (!policy)
        return NULL;
    AUTO_JSON json_t *profile = profile_resolve(inputs, e);
    json_t *messages = json_incref(json_object_get(revision, "warnings"));
    warn_of_exposure(policy, profile, messages);
    return messages;
}

/* The operator may lower the ceiling beneath their own profile. The manifest is still sound. */
static json_t *as_warning(const struct err *refusal)
{
    AUTO_FREE char *message = mem_format("%s, so such a box is refused", refusal->cause);
    return json_pack("[o]", json_lossy(slice_str(message)));
}

static void add_warning(json_t *warnings, const char *profile, json_t *message)
{
    json_array_append_new(warnings, json_pack("{s:s,s:O}", "profile", profile, "message", message));
}

static int check_profile(struct policy_inputs inputs, const char *name, json_t *warnings,
                         struct err *e)
{
    inputs.profile = name;
    AUTO_JSON json_t *messages = review(&inputs, e);
    if (!messages && !inputs.file && e->kind == &ERR_FORBIDDEN)
        messages = as_warning(e);
    if (!messages)
        return err_blame(e, "profile '%s'", name);
    for (size_t i = 0; i < json_array_size(messages); i++)
        add_warning(warnings, name, json_array_get(messages, i));
    return 0;
}

json_t *policy_check(const json_t *manifest, const json_t *file, struct err *e)
{
    const struct policy_inputs inputs = {.manifest = manifest, .file = file};
    json_t *profiles = json_object_get(file ? file : manifest, "profiles");
    AUTO_JSON json_t *warnings = json_array();
    const char *name;
    const json_t *value;
    json_object_foreach (profiles, name, value)
        if (check_profile(inputs, name, warnings, e) < 0)
            return NULL;
    if (json_object_size(profiles) == 0 && check_profile(inputs, "default", warnings, e) < 0)
        return NULL;
    return json_incref(warnings);
}
