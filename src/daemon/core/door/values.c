/* Where each of a box's secrets gets its value. */
#include "daemon/core/door/grants.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/secrets.h"
#include "daemon/core/fields.h"
#include "wire/launcher.h"

#include <string.h>

static json_t *from_value(const char *name, const json_t *value, struct err *e)
{
    return secret_check_json(name, value, e) < 0 ? NULL : json_pack("{s:O}", "value", value);
}

static json_t *from_store(const char *name, const char *stored, struct err *e)
{
    AUTO_JSON json_t *value = NULL;
    if (secrets_get(stored, &value, e) < 0)
        return NULL;
    if (value)
        return json_pack("{s:s}", "store", stored);
    err_set(e, &ERR_SECRET, "the secret %s has no value: the store has no entry %s", name, stored);
    err_remedy(e, "Run `hutch secret set %s`, or give the value with the request.", stored);
    return NULL;
}

static json_t *from_request(const char *name, const json_t *given, struct err *e)
{
    /* Its keys are not quoted back, as they would be elsewhere: one may be a misplaced value. */
    struct fields f = {.object = given, .prefix = "secret_values.*.", .e = e};
    const char *handle = NULL, *stored = NULL;
    fields_string(&f, "command", GRANT_HANDLE_SIZE - 1, &handle);
    fields_string(&f, "store", SECRET_MAX_NAME, &stored);
    const json_t *value = fields_get(&f, "value");
    if (fields_finish(&f) < 0)
        return NULL;
    if (json_object_size(given) != 1 || !(value || handle || stored)) {
        err_set(e, &ERR_INVALID, "secret_values.%s must have one of value, command and store",
                name);
        return NULL;
    }
    if (handle)
        return json_pack("{s:s}", "command", handle);
    return stored ? from_store(name, stored, e) : from_value(name, value, e);
}

/* The entry of the store that such a source stands for, or NULL. */
static const char *stored_name(const char *name, const json_t *from)
{
    return json_text_at(from, "store", json_object_get(from, "env") ? name : NULL);
}

static json_t *by_default(const char *name, const json_t *from, struct err *e)
{
    const char *stored = stored_name(name, from);
    if (stored) {
        json_t *source = from_store(name, stored, e);
        const char *variable = json_text_at(from, "env", NULL);
        if (!source && variable && e->kind == &ERR_SECRET)
            err_remedy(e,
                       "Export the variable %s, or run `hutch secret set %s`; in the API, give "
                       "secret_values.",
                       variable, stored);
        return source;
    }
    err_set(e, &ERR_SECRET, "the secret %s has no value", name);
    err_remedy(e, "The daemon reads no file and names no command for a secret. Use the hutch CLI, "
                  "or give the value in secret_values.");
    return NULL;
}

static const json_t *mirror_secret(const json_t *request, const json_t *from)
{
    const json_t *mirrors = json_object_get(request, "mirrors");
    const json_t *mirror = json_object_get(mirrors, json_text_at(from, "mirror", ""));
    const json_t *url =
        json_array_get(json_object_get(mirror, "urls"), (size_t)json_integer_at(from, "index"));
    return json_object_get(url, "secret");
}

/* The daemon cannot tell which variable or file a value was read from, but does know the store. */
static bool comes_from(const char *name, const json_t *given, const json_t *from)
{
    const char *stored = json_text_at(given, "store", NULL), *entry = stored_name(name, from);
    if (stored)
        return entry && strcmp(stored, entry) == 0;
    return !json_object_get(from, "store") &&
           !json_object_get(given, "command") == !json_object_get(from, "command");
}

int grants_check_sources(const json_t *request, const json_t *manifest, struct err *e)
{
    const json_t *listed = json_object_get(json_object_get(manifest, "ceiling"), "secrets"), *given;
    const char *name;
    json_t *values = json_object_get(request, "secret_values");
    json_object_foreach (values, name, given) {
        const json_t *from = json_object_get(json_object_get(listed, name), "from");
        if (json_is_object(from) && !comes_from(name, given, from)) {
            err_set(e, &ERR_FORBIDDEN,
                    "the manifest's ceiling has another source for the secret %s", name);
            return err_remedy(e,
                              "Make its entry in secret_values agree with the ceiling's `from`.");
        }
    }
    return 0;
}

static bool is_bound_anew(const json_t *request, const char *name)
{
    const json_t *bindings = json_object_get(request, "secrets");
    for (size_t i = 0; i < json_array_size(bindings); i++) {
        const char *text = json_string_value(json_array_get(bindings, i));
        if (strcmp(json_text_at(json_array_get(bindings, i), "name", ""), name) == 0)
            return true;
        if (text && text_starts_with(text, name) && text[strlen(name)] == '@')
            return true;
    }
    return false;
}

static const char *source_of(const json_t *entry, const json_t *from)
{
    static const char *const kinds[] = {"store", "command"}, *const origins[] = {"env", "file",
                                                                                 "mirror"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (json_object_get(entry, kinds[i]))
            return kinds[i];
    for (size_t i = 0; i < ARRAY_LEN(origins); i++)
        if (json_object_get(from, origins[i]))
            return origins[i];
    return "value";
}

static json_t *find_entry(const struct grants *now, const json_t *request, const char *name,
                          const json_t *from, struct err *e)
{
    const json_t *given = json_object_get(json_object_get(request, "secret_values"), name);
    if (given)
        return from_request(name, given, e);
    const json_t *credential = mirror_secret(request, from);
    if (credential)
        return from_value(name, credential, e);
    json_t *held = json_object_get(now->secrets, name);
    return held && !is_bound_anew(request, name) ? json_incref(held) : by_default(name, from, e);
}

int grants_bind_secrets(const struct grants *now, const json_t *request, struct grants *out,
                        struct err *e)
{
    out->secrets = json_object();
    out->sources = json_object();
    const char *name;
    const json_t *item;
    json_t *declared = json_object_get(out->policy, "secrets");
    json_t *values = json_object_get(request, "secret_values");
    json_object_foreach (values, name, item) {
        if (!json_object_get(declared, name)) {
            err_set(e, &ERR_INVALID, "secret_values has %.100s, which is bound to no host", name);
            return err_remedy(e, "Add NAME@HOST to `secrets`, or leave the value out.");
        }
    }
    json_object_foreach (declared, name, item) {
        const json_t *from = json_object_get(item, "from");
        json_t *entry = find_entry(now, request, name, from, e);
        if (!entry)
            return -1;
        json_object_set_new(out->sources, name, json_string(source_of(entry, from)));
        json_object_set_new(out->secrets, name, entry);
    }
    return 0;
}

json_t *grants_values(const struct grants *grants)
{
    json_t *values = json_object();
    const char *name;
    const json_t *entry;
    json_object_foreach (grants->secrets, name, entry) {
        struct err e;
        const char *stored = json_text_at(entry, "store", NULL);
        AUTO_JSON json_t *value = json_incref(json_object_get(entry, "value"));
        if (stored && secrets_get(stored, &value, &e) < 0)
            log_line("%s", e.cause);
        if (value)
            json_object_set_new(values, name,
                                json_pack("{s:O,s:O*}", "value", value, "expires_at",
                                          json_object_get(entry, "expires_at")));
    }
    return values;
}
