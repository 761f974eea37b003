#include "daemon/core/door/grants.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/core/fields.h"
#include "policy/compile.h"
#include "policy/document.h"
#include "wire/launcher.h"

#include <openssl/sha.h>
#include <string.h>

enum { MAX_SETTING = 16 * 1024, MAX_CA = 512 * 1024, MAX_BINDINGS = 1024 };

static const struct grants NO_GRANTS;

json_t *grants_hash(const json_t *policy)
{
    AUTO_FREE char *text = json_dumps(policy, JSON_COMPACT | JSON_SORT_KEYS);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)text, text ? strlen(text) : 0, digest);
    AUTO_BUF struct buf hex = {.max = 2 * sizeof digest};
    text_hex_encode(&hex, slice_of(digest, sizeof digest));
    return json_string(buf_str(&hex));
}

static json_t *copy_object(const json_t *object)
{
    return object ? json_copy((json_t *)object) : json_object();
}

static json_t *without_secrets(const json_t *mirrors)
{
    json_t *copy = json_deep_copy(mirrors);
    const char *preset;
    const json_t *mirror;
    json_object_foreach (copy, preset, mirror) {
        const json_t *urls = json_object_get(mirror, "urls");
        for (size_t i = 0; i < json_array_size(urls); i++)
            json_object_del(json_array_get(urls, i), "secret");
    }
    return copy;
}

json_t *grants_censor(const json_t *request)
{
    json_t *copy = request ? json_deep_copy(request) : json_object();
    const char *name;
    json_t *source;
    json_t *values = json_object_get(copy, "secret_values");
    json_object_foreach (values, name, source) {
        json_object_del(source, "value");
        json_object_del(source, "command");
    }
    json_object_del(copy, "server_secrets");
    json_object_foreach (json_object_get(copy, "servers"), name, source) {
        json_object_del(source, "env");
        json_object_del(source, "headers");
    }
    json_object_del(json_object_get(copy, "upstream"), "http_proxy");
    json_object_del(json_object_get(copy, "upstream"), "https_proxy");
    if (json_object_get(copy, "mirrors"))
        json_object_set_new(copy, "mirrors", without_secrets(json_object_get(copy, "mirrors")));
    return copy;
}

/* Member by member, and certificates add up, so that a later caller takes nothing away. */
static int merge_upstream(const json_t *given, json_t *upstream, struct err *e)
{
    struct fields f = fields_of(given, "upstream.", "http_proxy https_proxy no_proxy ca", e);
    static const char *const settings[] = {"http_proxy", "https_proxy", "no_proxy"};
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const char *text = NULL;
        fields_string(&f, settings[i], MAX_SETTING, &text);
        if (text)
            json_object_set_new(upstream, settings[i], json_string(text));
    }
    const char *known = json_text_at(upstream, "ca", ""), *ca = "";
    fields_string(&f, "ca", MAX_CA, &ca);
    if (*ca && !strstr(ca, "CERTIFICATE-----"))
        fields_refuse(&f, "ca", "certificates in PEM");
    if (strstr(known, ca))
        return fields_finish(&f);
    if (strlen(known) + strlen(ca) > MAX_CA)
        return err_set(e, &ERR_TOO_LARGE, "a box's extra certificates can be at most 512 KiB");
    json_object_set_new(upstream, "ca", json_sprintf("%s%s%s", known, *known ? "\n" : "", ca));
    return fields_finish(&f);
}

static void keep_in_force(json_t **mirrors, const json_t *policy)
{
    json_t *kept = json_object();
    const json_t *presets = json_object_get(policy, "presets");
    for (size_t i = 0; i < json_array_size(presets); i++) {
        const char *preset = json_string_value(json_array_get(presets, i));
        if (json_object_get(*mirrors, preset))
            json_object_set(kept, preset, json_object_get(*mirrors, preset));
    }
    json_decref(*mirrors);
    *mirrors = kept;
}

int grants_complete(const struct grants *now, const json_t *request, struct grants *out,
                    struct err *e)
{
    if (!out->policy)
        return -1;
    out->revision = grants_hash(out->policy);
    out->env = copy_object(now->env);
    out->upstream = copy_object(now->upstream);
    keep_in_force(&out->mirrors, out->policy);
    out->furnished = copy_object(now->furnished);
    json_object_update(out->furnished, out->mirrors);
    keep_in_force(&out->furnished, out->policy);
    struct fields f = {.object = request};
    if (merge_upstream(fields_get(&f, "upstream"), out->upstream, e) < 0)
        return -1;
    return grants_bind_secrets(now, request, out, e);
}

int grants_read_inputs(struct fields *f, struct policy_inputs *inputs, json_t **mirrors)
{
    inputs->allow = fields_array(f, "allow", POLICY_MAX_RULES);
    inputs->secrets = fields_array(f, "secrets", MAX_BINDINGS);
    inputs->mirrors = *mirrors = without_secrets(fields_object(f, "mirrors"));
    fields_object(f, "secret_values");
    return fields_finish(f) < 0 ? -1 : grants_check_sources(f->object, inputs->manifest, f->e);
}

static json_t *parse_file(const json_t *given, struct err *e)
{
    struct fields f = fields_of(given, "policy.", "text name", e);
    const char *name = "policy";
    fields_string(&f, "name", 4096, &name);
    const json_t *text = fields_get(&f, "text");
    if (!json_is_string(text))
        fields_refuse(&f, "text", "the text of a policy file");
    if (fields_finish(&f) < 0)
        return NULL;
    return policy_parse(json_slice(text), name, DOCUMENT_POLICY, e);
}

int grants_read_file(struct fields *f, json_t **file)
{
    const json_t *given = fields_get(f, "policy");
    *file = given ? parse_file(given, f->e) : NULL;
    return given && !*file ? -1 : 0;
}

int grants_create(const json_t *request, const json_t *manifest, struct grants *out, struct err *e)
{
    struct fields f = {.object = request, .prefix = "", .e = e};
    struct policy_inputs inputs = {.manifest = manifest, .box = request};
    fields_string(&f, "profile", 255, &inputs.profile);
    if (grants_read_inputs(&f, &inputs, &out->mirrors) < 0)
        return -1;
    AUTO_JSON json_t *file = NULL;
    if (grants_read_file(&f, &file) < 0)
        return -1;
    inputs.file = file;
    out->policy = policy_compile(&inputs, e);
    return grants_complete(&NO_GRANTS, request, out, e);
}

int grants_widen(const struct grants *now, const json_t *request, const json_t *manifest,
                 struct grants *out, struct err *e)
{
    struct fields f = fields_of(request, "", GRANTS_KEYS, e);
    struct policy_inputs inputs = {.manifest = manifest};
    if (grants_read_inputs(&f, &inputs, &out->mirrors) < 0)
        return -1;
    if (!json_array_size(inputs.allow) && !json_array_size(inputs.secrets) &&
        !json_object_size(fields_get(&f, "secret_values")) &&
        !json_object_size(fields_get(&f, "upstream"))) {
        err_set(e, &ERR_INVALID, "there is nothing to allow");
        return err_remedy(e, "Give a rule in `allow`, or NAME@HOST in `secrets`.");
    }
    out->policy = policy_widen(now->policy, &inputs, e);
    return grants_complete(now, request, out, e);
}

int grants_narrow(const struct grants *now, const json_t *request, struct grants *out,
                  struct err *e)
{
    struct fields f = fields_of(request, "", "allow secrets", e);
    const json_t *rules = fields_array(&f, "allow", POLICY_MAX_RULES);
    const json_t *secrets = fields_array(&f, "secrets", MAX_BINDINGS);
    if (fields_finish(&f) < 0)
        return -1;
    if (!json_array_size(rules) && !json_array_size(secrets)) {
        err_set(e, &ERR_INVALID, "there is nothing to revoke");
        return err_remedy(e, "Give a rule in `allow`, or a name in `secrets`.");
    }
    out->policy = policy_narrow(now->policy, rules, secrets, e);
    return grants_complete(now, NULL, out, e);
}

void grants_copy(const struct grants *now, struct grants *out)
{
    *out = (struct grants){
        .policy = json_incref(now->policy),
        .revision = json_incref(now->revision),
        .sources = copy_object(now->sources),
        .env = copy_object(now->env),
        .secrets = copy_object(now->secrets),
        .upstream = copy_object(now->upstream),
        .furnished = copy_object(now->furnished),
    };
}

static json_t *inherit_entry(json_t *entry)
{
    char handle[GRANT_HANDLE_SIZE];
    if (!json_object_get(entry, "command"))
        return json_copy(entry);
    random_hex(handle, sizeof handle);
    return json_pack("{s:s,s:O}", "command", handle, "copy_of", json_object_get(entry, "command"));
}

void grants_inherit(const struct grants *now, json_t *policy, struct grants *out)
{
    *out = (struct grants){
        .policy = policy,
        .revision = grants_hash(policy),
        .sources = json_object(),
        .env = copy_object(now->env),
        .secrets = json_object(),
        .upstream = copy_object(now->upstream),
        .furnished = copy_object(now->furnished),
    };
    keep_in_force(&out->furnished, policy);
    const char *name;
    json_t *entry;
    json_object_foreach (now->secrets, name, entry) {
        if (!json_object_get(json_object_get(policy, "secrets"), name))
            continue;
        json_object_set_new(out->secrets, name, inherit_entry(entry));
        json_object_set(out->sources, name, json_object_get(now->sources, name));
    }
}

json_t *grants_furnishing(const struct grants *grants)
{
    AUTO_JSON json_t *inputs =
        json_pack("[b,s,o]", grants_have_rules(grants), json_text_at(grants->upstream, "ca", ""),
                  copy_object(grants->furnished));
    return grants_hash(inputs);
}

void grants_clear(struct grants *grants)
{
    json_t *members[] = {grants->policy,  grants->revision, grants->sources, grants->env,
                         grants->secrets, grants->upstream, grants->mirrors, grants->furnished};
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        json_decref(members[i]);
    *grants = NO_GRANTS;
}

bool grants_have_rules(const struct grants *grants)
{
    return json_array_size(json_object_get(grants->policy, "rules")) > 0;
}
