#include "policy/profile.h"

#include "base/mem.h"
#include "base/suggest.h"
#include "policy/box_settings.h"
#include "wire/image_name.h"
#include "json/list.h"

#include <string.h>

/* A profile sees its own layer and those after it. */
enum layer { LAYER_FILE, LAYER_MANIFEST, LAYER_SHIPPED };

struct link {
    const char *name;
    enum layer layer;
    const json_t *settings;
};

static json_t *shipped_profiles(void)
{
    static json_t *all;
    if (!all)
        all = json_pack("{s:{},s:{s:s,s:b},s:{s:s}}", "default", "browser", "image", IMAGE_BROWSER,
                        "nesting", true, "desktop", "image", IMAGE_DESKTOP);
    return all;
}

static json_t *profiles_in(const struct policy_inputs *inputs, enum layer layer)
{
    if (layer == LAYER_SHIPPED)
        return shipped_profiles();
    return json_object_get(layer == LAYER_FILE ? inputs->file : inputs->manifest, "profiles");
}

static int refuse_unknown(const struct policy_inputs *inputs, const char *name, enum layer from,
                          struct err *e)
{
    AUTO_JSON json_t *known = json_array();
    struct suggestion nearest = {.typed = name};
    for (enum layer layer = from; layer <= LAYER_SHIPPED; layer++) {
        const char *key;
        const json_t *value;
        json_object_foreach (profiles_in(inputs, layer), key, value) {
            suggest_consider(&nearest, key);
            list_add(known, json_string(key));
        }
    }
    err_set(e, &ERR_INVALID, "there is no profile '%.100s'", name);
    if (nearest.best)
        return err_remedy(e, "Did you mean '%s'?", nearest.best);
    AUTO_BUF struct buf names = {.max = KIB(1)};
    list_summarise(&names, known);
    return err_remedy(e, "Use one of %s, or give its file with --policy.", buf_str(&names));
}

static int find(const struct policy_inputs *inputs, const char *name, enum layer from,
                struct link *out, struct err *e)
{
    for (enum layer layer = from; layer <= LAYER_SHIPPED; layer++) {
        *out = (struct link){name, layer, json_object_get(profiles_in(inputs, layer), name)};
        if (!out->settings)
            continue;
        if (layer != LAYER_FILE || !json_object_get(profiles_in(inputs, LAYER_MANIFEST), name))
            return 0;
        err_set(e, &ERR_FORBIDDEN, "the manifest already has a profile '%s'", name);
        return err_remedy(e, "Rename the one in the policy file; it can have `extends: %s`.", name);
    }
    return refuse_unknown(inputs, name, from, e);
}

static const char *choose(const struct policy_inputs *inputs, struct err *e)
{
    json_t *profiles = profiles_in(inputs, LAYER_FILE);
    if (inputs->profile)
        return inputs->profile;
    if (json_object_size(profiles) == 0 || json_object_get(profiles, "default"))
        return "default";
    const char *first = json_object_iter_key(json_object_iter(profiles));
    if (json_object_size(profiles) == 1)
        return first;
    err_set(e, &ERR_INVALID, "the policy file has several profiles, and none is named `default`");
    err_remedy(e, "Choose one, as in --profile %s.", first);
    return NULL;
}

/* The profile comes first in chain. Returns their number, or -1. */
static int follow(const struct policy_inputs *inputs, const char *name,
                  struct link chain[PROFILE_MAX_CHAIN], struct err *e)
{
    enum layer from = LAYER_FILE;
    for (int count = 0; count < PROFILE_MAX_CHAIN; count++) {
        struct link *link = &chain[count];
        if (find(inputs, name, from, link, e) < 0)
            return -1;
        for (int i = 0; i < count; i++) {
            if (chain[i].layer == link->layer && strcmp(chain[i].name, name) == 0) {
                err_set(e, &ERR_INVALID, "profile '%s' extends itself, by way of '%s'", name,
                        chain[count - 1].name);
                return err_remedy(e, "Remove one `extends`.");
            }
        }
        name = json_text_at(link->settings, "extends", NULL);
        if (!name)
            return count + 1;
        bool is_own_shipped =
            json_object_get(shipped_profiles(), name) && strcmp(link->name, name) == 0;
        from = is_own_shipped ? LAYER_SHIPPED : link->layer;
    }
    err_set(e, &ERR_INVALID, "`extends` joins more than %d profiles", PROFILE_MAX_CHAIN);
    return err_remedy(e, "Merge some of them.");
}

static void fold_network(json_t *all, const struct link *link)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(link->settings, "network"), key, value) {
        if (strcmp(key, "allow") != 0 && strcmp(key, "ask") != 0)
            json_object_set(all, key, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(json_object_get(all, key),
                                  json_pack("{s:O,s:s+}", "rule", json_array_get(value, i),
                                            "origin", "profile ", link->name));
    }
}

static void fold(json_t *all, const struct link *link)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)link->settings, key, value) {
        if (strcmp(key, "network") == 0)
            fold_network(all, link);
        else if (json_is_object(value) && json_object_get(all, key))
            json_object_update(json_object_get(all, key), value);
        else if (!json_is_null(value))
            json_object_set_new(all, key, json_deep_copy(value));
    }
}

static int check_risk(const json_t *all, const char *operators, struct err *e)
{
    const char *risk = json_text_at(all, "risk", NULL);
    if (level_of(RISK_LEVELS, risk) >= level_of(RISK_LEVELS, operators))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "a policy file cannot lower the manifest's risk from %s to %s",
            operators, risk);
    return err_remedy(e, "Leave `risk` out of profile '%s'.", json_text_at(all, "name", ""));
}

json_t *profile_resolve(const struct policy_inputs *inputs, struct err *e)
{
    struct link chain[PROFILE_MAX_CHAIN];
    const char *name = choose(inputs, e);
    int count = name ? follow(inputs, name, chain, e) : -1;
    if (count < 0)
        return NULL;
    AUTO_JSON json_t *all = json_pack("{s:s,s:[],s:[]}", "name", name, "allow", "ask");
    const char *operators_risk = NULL;
    while (count-- > 0) {
        fold(all, &chain[count]);
        if (chain[count].layer == LAYER_MANIFEST)
            operators_risk = json_text_at(chain[count].settings, "risk", operators_risk);
    }
    return check_risk(all, operators_risk, e) == 0 ? json_incref(all) : NULL;
}
