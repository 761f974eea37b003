/* A door as data: its record, its sealed part and its description. */
#include "daemon/core/door/door.h"

#include "base/mem.h"
#include "daemon/core/box.h"
#include "daemon/core/door/vault.h"
#include "daemon/store/store.h"
#include "policy/compile.h"

json_t *door_record(const struct grants *grants, const json_t *own_env)
{
    return json_pack("{s:O*,s:O*,s:O*,s:O*,s:O*}", "policy", grants->policy, "revision",
                     grants->revision, "sources", grants->sources, "env", grants->env, "own_env",
                     own_env);
}

void door_load(struct box *box, const json_t *record)
{
    json_t *used = store_get_traffic(box->id);
    box->door = (struct door){
        .grants = {.policy = json_incref(json_object_get(record, "policy")),
                   .revision = json_incref(json_object_get(record, "revision")),
                   .sources = json_incref(json_object_get(record, "sources")),
                   .env = json_incref(json_object_get(record, "env"))},
        .own_env = json_incref(json_object_get(record, "own_env")),
        .used = used ? used : json_object(),
        .fd = -1,
    };
    struct grants *grants = &box->door.grants;
    if (!grants->policy) {
        grants->policy = policy_compile(&(struct policy_inputs){0}, &(struct err){0});
        grants->revision = grants_hash(grants->policy);
    }
}

void door_free(struct door *door)
{
    grants_clear(&door->grants);
    json_decref(door->own_env);
    json_decref(door->used);
}

static json_t *describe_rules(const json_t *rules)
{
    json_t *described = json_array();
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        json_array_append_new(described,
                              json_pack("{s:O,s:O}", "rule", json_object_get(rule, "rule"),
                                        "origin", json_object_get(rule, "origin")));
    }
    return described;
}

static json_t *describe_secrets(const struct grants *grants)
{
    json_t *described = json_array(), *secrets = json_object_get(grants->policy, "secrets");
    const char *name;
    const json_t *secret;
    json_object_foreach (secrets, name, secret) {
        struct placeholder placeholder = policy_placeholder(name);
        json_array_append_new(described, json_pack("{s:s,s:O,s:s,s:s}", "name", name, "hosts",
                                                   json_object_get(secret, "hosts"), "source",
                                                   json_text_at(grants->sources, name, "value"),
                                                   "placeholder", placeholder.text));
    }
    return described;
}

json_t *door_describe(const struct door *door)
{
    const struct grants *grants = &door->grants;
    const json_t *total = json_object_get(door->used, "total");
    return json_pack(
        "{s:O*,s:s,s:{s:O,s:o,s:o,s:I,s:I}}", "on_behalf_of",
        json_object_get(grants->policy, "on_behalf_of"), "profile",
        json_text_at(grants->policy, "profile", "default"), "network", "revision", grants->revision,
        "allow", describe_rules(json_object_get(grants->policy, "rules")), "secrets",
        describe_secrets(grants), "bytes_up", json_integer_value(json_array_get(total, 0)),
        "bytes_down", json_integer_value(json_array_get(total, 1)));
}

static char *sealed_name(const struct box *box)
{
    return mem_format("box/%s", box->id);
}

int door_seal(const struct box *box, const struct grants *grants, struct err *e)
{
    AUTO_FREE char *name = sealed_name(box);
    if (!json_object_size(grants->secrets) && !json_object_size(grants->upstream) &&
        !json_object_size(grants->furnished) && !json_array_size(box->door.retiring)) {
        vault_delete(name);
        return 0;
    }
    AUTO_JSON json_t *content =
        json_pack("{s:O*,s:O*,s:O*,s:O}", "secrets", grants->secrets, "upstream", grants->upstream,
                  "furnished", grants->furnished, "retiring", box->door.retiring);
    return vault_put(name, content, e);
}

int door_unseal(struct box *box, struct err *e)
{
    AUTO_FREE char *name = sealed_name(box);
    AUTO_JSON json_t *content = NULL;
    if (vault_get(name, &content, e) < 0)
        return -1;
    box->door.grants.secrets = json_incref(json_object_get(content, "secrets"));
    box->door.grants.upstream = json_incref(json_object_get(content, "upstream"));
    box->door.grants.furnished = json_incref(json_object_get(content, "furnished"));
    json_array_extend(box->door.retiring, json_object_get(content, "retiring"));
    return 0;
}

void door_shred(const struct box *box)
{
    AUTO_FREE char *name = sealed_name(box);
    vault_delete(name);
}
