#include "daemon/core/access/key_grants.h"

#include "base/mem.h"
#include "daemon/core/fields.h"
#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/tier/backend.h"
#include "policy/key.h"
#include "wire/image_name.h"

#include <string.h>

/* A key's own inputs to policy. */
struct standing {
    json_t *grants, *file, *mirrors;
    struct key_inputs key;
};

static void standing_free(struct standing *s)
{
    json_decref(s->grants);
    json_decref(s->file);
    json_decref(s->mirrors);
}

#define AUTO_STANDING __attribute__((cleanup(standing_free)))

/* Takes grants, which is NULL if they could not be read. */
static int standing_read(const json_t *record, json_t *grants, const json_t *manifest,
                         struct standing *s, struct err *e)
{
    s->grants = grants;
    s->key = (struct key_inputs){.policy.manifest = manifest,
                                 .principal = json_text_at(record, "principal", ""),
                                 .profiles = json_object_get(record, "profiles"),
                                 .is_local = json_is_true(json_object_get(record, "local"))};
    if (!grants)
        return -1;
    struct fields f = fields_of(grants, "grants.", "policy " GRANTS_KEYS, e);
    if (grants_read_inputs(&f, &s->key.policy, &s->mirrors) < 0 ||
        grants_read_file(&f, &s->file) < 0)
        return -1;
    s->key.policy.file = s->file;
    return 0;
}

static int refuse_commands(const json_t *grants, struct err *e)
{
    const char *name;
    const json_t *source;
    json_t *values = json_object_get(grants, "secret_values");
    json_object_foreach (values, name, source) {
        if (json_object_get(source, "command")) {
            err_set(e, &ERR_UNSUPPORTED, "a key cannot have %.100s from a host command", name);
            return err_remedy(e, "Keep it in the store, with `hutch secret set`.");
        }
    }
    return 0;
}

static bool has_only_uploads(const json_t *mounts)
{
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (!json_text_at(json_array_get(mounts, i), "upload", NULL))
            return false;
    return json_is_array(mounts);
}

static int refuse_host_things(const json_t *request, struct err *e)
{
    static const char *const members[] = {"mounts",   "policy",  "mirrors",
                                          "upstream", "servers", "server_secrets"};
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        const json_t *given = json_object_get(request, members[i]);
        if (given && !json_is_null(given) &&
            !(i == 0 ? has_only_uploads(given) : json_is_array(given) && !json_array_size(given))) {
            err_set(e, &ERR_FORBIDDEN, "a request with a key cannot have `%s`", members[i]);
            return err_remedy(e, "Copy files in instead; the key's profile decides the rest.");
        }
    }
    const char *name;
    const json_t *source;
    json_t *values = json_object_get(request, "secret_values");
    json_object_foreach (values, name, source) {
        if (json_object_get(source, "command") || json_object_get(source, "store")) {
            err_set(e, &ERR_FORBIDDEN, "a key cannot name the store or a host command");
            return err_remedy(e, "Give the secret's value itself.");
        }
    }
    return 0;
}

/* A secret of the holder's must never fall back to the owner's store, nor the holder's value stand
 * in for the owner's. A value that the box holds may be another key's, and is kept only if a holder
 * gave it. */
static json_t *choose_values(const struct standing *s, const struct grants *now,
                             const json_t *request, const json_t *revision, struct err *e)
{
    const json_t *given = json_object_get(request, "secret_values"), *secret;
    AUTO_JSON json_t *values = given ? json_copy((json_t *)given) : json_object();
    const char *name;
    json_object_foreach (json_object_get(revision, "secrets"), name, secret) {
        const json_t *former = json_object_get(json_object_get(now->policy, "secrets"), name);
        const json_t *held = policy_secret_is_the_holders(former)
                                 ? json_object_get(json_object_get(now->secrets, name), "value")
                                 : NULL;
        json_t *makers = json_object_get(json_object_get(s->grants, "secret_values"), name);
        if (!policy_secret_is_the_holders(secret)) {
            if (json_object_get(given, name)) {
                err_set(e, &ERR_FORBIDDEN, "the secret %s is the operator's to give", name);
                err_remedy(e, "Leave its value out.");
                return NULL;
            }
            if (makers)
                json_object_set(values, name, makers);
        } else if (!json_object_get(given, name) && held) {
            json_object_set_new(values, name, json_pack("{s:O}", "value", held));
        } else if (!json_object_get(given, name)) {
            err_set(e, &ERR_SECRET, "the secret %s has no value", name);
            err_remedy(e, "Export the variable %s; in the API, give secret_values.", name);
            return NULL;
        }
    }
    return json_incref(values);
}

/* `kept` is the revision that the request adds to, or NULL. */
static int make(struct standing *s, const struct grants *now, const json_t *kept, struct fields *f,
                struct grants *out)
{
    AUTO_JSON json_t *unused = NULL;
    struct policy_inputs asked = {0};
    if (refuse_host_things(f->object, f->e) < 0 || grants_read_inputs(f, &asked, &unused) < 0)
        return -1;
    AUTO_JSON json_t *whole = policy_compile_for_key(&s->key, f->e);
    out->policy = whole ? policy_choose_for_key(whole, kept, &asked, &s->key, f->e) : NULL;
    json_t *values = out->policy ? choose_values(s, now, f->object, out->policy, f->e) : NULL;
    if (!values)
        return -1;
    AUTO_JSON json_t *supplied = json_copy(s->grants);
    json_object_set_new(supplied, "secret_values", values);
    out->mirrors = json_incref(s->mirrors);
    struct grants without_values = *now;
    without_values.secrets = NULL;
    return grants_complete(&without_values, supplied, out, f->e);
}

int key_grants_try(const json_t *record, const json_t *grants, const json_t *manifest,
                   struct err *e)
{
    AUTO_STANDING struct standing s = {0};
    if (standing_read(record, grants ? json_deep_copy(grants) : json_object(), manifest, &s, e) <
            0 ||
        refuse_commands(grants, e) < 0)
        return -1;
    const json_t *profiles = policy_profiles_of_key(&s.key);
    AUTO_JSON json_t *unbound = json_copy(json_object_get(grants, "secret_values"));
    for (size_t i = 0; i == 0 || i < json_array_size(profiles); i++) {
        AUTO_GRANTS struct grants trial = {0};
        s.key.policy.profile = json_string_value(json_array_get(profiles, i));
        if (make(&s, &(struct grants){0}, NULL, &(struct fields){.prefix = "", .e = e}, &trial) < 0)
            return -1;
        const char *name;
        const json_t *source;
        json_object_foreach (trial.sources, name, source)
            json_object_del(unbound, name);
    }
    if (json_object_size(unbound))
        return err_set(e, &ERR_INVALID,
                       "grants.secret_values has a secret that is bound to no host");
    return 0;
}

static bool is_on_host(const char *name)
{
    struct err unused;
    AUTO_JSON json_t *snapshot = snapshot_find(name, &unused);
    AUTO_JSON json_t *found = snapshot ? snapshot_describe(snapshot) : image_find(name, &unused);
    return strcmp(name, "host") == 0 || json_is_true(json_object_get(found, "on_host"));
}

/* What the profile itself names is the operator's choice, and is not looked at again. */
static int settle_image(const struct caller *caller, const json_t *manifest,
                        const char *profiles_image, json_t *box, struct err *e)
{
    const json_t *given = json_object_get(box, "image");
    if (!given && backend_chosen(manifest)->find_image)
        return 0;
    const char *name = given                   ? json_string_value(given)
                       : caller->key->is_local ? "host"
                                               : IMAGE_BASE;
    if (!name)
        return err_set(e, &ERR_INVALID, "image must be a string");
    if (profiles_image && strcmp(name, profiles_image) == 0)
        return 0;
    if (json_object_set_new(box, "image", caller_resolve_image(caller, manifest, name, e)) < 0)
        return -1;
    name = json_text_at(box, "image", "");
    if (caller->key->is_local || !is_on_host(name) ||
        (profiles_image && is_on_host(profiles_image)))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "the snapshot '%.200s' is built on `host`, and this profile is not",
            name);
    return err_remedy(e, "Use the profile that its box had, or ask the operator.");
}

int key_grants_create(const struct caller *caller, const json_t *request, const json_t *manifest,
                      struct grants *out, struct err *e)
{
    const struct key *key = caller->key;
    AUTO_STANDING struct standing s = {0};
    if (standing_read(key->record, key_read_grants(key, e), manifest, &s, e) < 0)
        return -1;
    struct fields f = {.object = request, .prefix = "", .e = e};
    fields_string(&f, "profile", 255, &s.key.policy.profile);
    s.key.policy.box = request;
    if (make(&s, &(struct grants){0}, NULL, &f, out) < 0)
        return -1;
    AUTO_FREE char *named = policy_image_for_key(&s.key);
    return settle_image(caller, manifest, named, json_object_get(out->policy, "box"), e);
}

bool key_grants_name_image(const struct key *key, const json_t *manifest)
{
    AUTO_STANDING struct standing s = {0};
    struct err e;
    if (standing_read(key->record, key_read_grants(key, &e), manifest, &s, &e) < 0)
        return false;
    AUTO_FREE char *named = policy_image_for_key(&s.key);
    return named;
}

int key_grants_widen(const struct key *key, const struct grants *now, const json_t *request,
                     const json_t *manifest, struct grants *out, struct err *e)
{
    AUTO_STANDING struct standing s = {0};
    if (standing_read(key->record, key_read_grants(key, e), manifest, &s, e) < 0)
        return -1;
    struct fields f = fields_of(request, "", "replace " GRANTS_KEYS, e);
    bool replace = false;
    fields_bool(&f, "replace", &replace);
    s.key.policy.profile = json_text_at(now->policy, "profile", "");
    s.key.settled = now->policy;
    return make(&s, now, replace ? NULL : now->policy, &f, out);
}
