#include "cli/mirrors/finders.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/cargo_record.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/toml.h"

#include <ctype.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPARSE "sparse+"

enum { MAX_REPLACEMENTS = 16 };

struct cargo {
    json_t *mirror;
    json_t *registries; /* the mirror's */
    json_t *settings;
};

static char *variable_for(const char *key)
{
    char *name = mem_format("CARGO_%s", key);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '.' || *c == '-' ? '_' : toupper((unsigned char)*c));
    return name;
}

static const char *setting(const struct cargo *cargo, const char *table, const char *name,
                           const char *key)
{
    AUTO_FREE char *path = mem_format("%s%s.%s", table, name, key);
    AUTO_FREE char *variable = variable_for(path);
    const char *value = getenv(variable);
    return value ? value : json_text_at(cargo->settings, path, NULL);
}

/* Like cargo, this prefers the old name, without .toml. */
static int read_settings(json_t *settings, const char *name, struct err *e)
{
    AUTO_FREE char *home = caller_path("CARGO_HOME", ".cargo");
    AUTO_FREE char *old = mem_format("%s/%s", home, name);
    AUTO_FREE char *path = mem_format("%s%s", old, access(old, F_OK) == 0 ? "" : ".toml");
    AUTO_BUF struct buf text = {.max = CALLER_MAX_FILE};
    if (caller_read(path, &text, e) < 0)
        return -1;
    size_t line = toml_read_strings(buf_slice(&text), settings);
    return line ? err_set(e, &ERR_INVALID, "%s:%zu is not TOML", path, line) : 0;
}

/* A relative path in the file starts at the directory that holds cargo's home. */
static void anchor_ca_file(json_t *settings)
{
    const char *file = json_text_at(settings, "http.cainfo", "");
    AUTO_FREE char *home = caller_path("CARGO_HOME", ".cargo");
    if (file[0] && file[0] != '/')
        json_object_set_new(settings, "http.cainfo", json_sprintf("%s/%s", dirname(home), file));
}

static json_t *fetch_record(const struct cargo *cargo, const char *index, const char *token,
                            struct err *e)
{
    const struct cargo_query query = {index, token, setting(cargo, "http", "", "cainfo"),
                                      setting(cargo, "http", "", "proxy")};
    return cargo_fetch_record(&query, e);
}

static int use_token(struct site *site, const char *token, struct err *e)
{
    return token ? site_set_login(site, LOGIN_WHOLE_HEADER, slice_str(""), slice_str(token), e) : 0;
}

/* `dl` is a directory, or has markers such as {crate}. */
static int grant_downloads(const struct cargo *cargo, const json_t *config, const char *token,
                           struct err *e)
{
    struct slice rest = slice_str(json_text_at(config, "dl", "")), fixed;
    bool has_marker = slice_split(&rest, '{', &fixed);
    struct site site;
    if (site_parse(has_marker ? site_parent(fixed) : fixed, "a registry's dl", &site, e) < 0 ||
        use_token(&site, token, e) < 0)
        return -1;
    return site_grant(cargo->mirror, &site, site_path(&site), e);
}

static int refuse_unreachable(const char *name, struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "cargo could not get the settings of the registry %s", name);
    return err_remedy(e, "Run `cargo search --registry %s` in / to see why. It needs cargo 1.74.",
                      name);
}

/* Only the registry that stands in for the default must be reachable now. */
static int add_registry(const struct cargo *cargo, const char *name, const char *index,
                        bool is_needed, struct err *e)
{
    struct site site;
    const char *token = setting(cargo, "registries.", name, "token");
    if (site_parse(slice_str(index + strlen(SPARSE)), name, &site, e) < 0)
        return -1;
    bool holds_back = token && !site_can_keep_secret(&site);
    AUTO_JSON json_t *record = fetch_record(cargo, index, holds_back ? NULL : token, e);
    const json_t *config = json_object_get(record, "config");
    if (record && !config && is_needed && holds_back)
        return site_refuse_plain_login(&site, e);
    if (!record || (!config && is_needed))
        return record ? refuse_unreachable(name, e) : -1;
    /* Any other registry's token is for publishing. */
    if (!json_is_true(json_object_get(config, "auth-required")))
        token = NULL;
    json_object_set_new(cargo->registries, name,
                        json_pack("{ss sb}", "index", site.url, "needs_token", token != NULL));
    if (use_token(&site, token, e) < 0 || site_grant(cargo->mirror, &site, site_path(&site), e) < 0)
        return -1;
    return config ? grant_downloads(cargo, config, token, e) : 0;
}

/* cargo names the directory HOST-HASH. */
static int add_default(const struct cargo *cargo, struct err *e)
{
    AUTO_JSON json_t *record = fetch_record(cargo, NULL, NULL, e);
    const json_t *config = json_object_get(record, "config");
    const char *directory = json_text_at(record, "directory", ""), *dash = strrchr(directory, '-');
    if (!config || !dash)
        return record ? refuse_unreachable(CARGO_DEFAULT_SOURCE, e) : -1;
    AUTO_FREE char *url = mem_format("https://%.*s", (int)(dash - directory), directory);
    struct site site;
    if (site_parse(slice_str(url), "cargo's default registry", &site, e) < 0 ||
        site_grant(cargo->mirror, &site, site_path(&site), e) < 0)
        return -1;
    return grant_downloads(cargo, config, NULL, e);
}

static bool is_sparse(const char *index)
{
    return index && text_starts_with(index, SPARSE);
}

/* {NAME: INDEX}, from the file and from CARGO_REGISTRIES_NAME_INDEX. */
static json_t *list_registries(const struct cargo *cargo)
{
    json_t *found = json_object(), *value;
    AUTO_JSON json_t *overriding = json_object();
    const char *key;
    json_object_foreach (cargo->settings, key, value) {
        struct slice rest = slice_str(key), name;
        if (!slice_skip_nocase(&rest, "registries.") || !slice_split(&rest, '.', &name) ||
            !slice_equals(rest, "index"))
            continue;
        AUTO_FREE char *text = slice_dup(name);
        AUTO_FREE char *variable = variable_for(key);
        json_object_set_new(overriding, variable, json_true());
        json_object_set_new(found, text, json_string(setting(cargo, "registries.", text, "index")));
    }
    for (char **entry = environ; *entry; entry++) {
        struct slice index = slice_str(*entry), name;
        slice_split(&index, '=', &name);
        if (json_object_getn(overriding, *entry, name.len) ||
            !slice_skip_nocase(&name, "CARGO_REGISTRIES_") || !slice_ends_with(name, "_INDEX"))
            continue;
        AUTO_FREE char *text = slice_dup(slice_of(name.ptr, name.len - strlen("_INDEX")));
        for (char *c = text; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        json_object_set_new(found, text, json_lossy(index));
    }
    return found;
}

/* Follows replace-with, and leaves the registry at its end in `known`. */
static int find_replacement(const struct cargo *cargo, json_t *known, const char **out,
                            struct err *e)
{
    const char *name = CARGO_DEFAULT_SOURCE, *next, *key;
    for (int i = 0;
         i < MAX_REPLACEMENTS && (next = setting(cargo, "source.", name, "replace-with")); i++)
        name = next;
    if (strcmp(name, CARGO_DEFAULT_SOURCE) == 0)
        return 0;
    const char *index = setting(cargo, "source.", name, "registry");
    if (!index)
        index = json_text_at(known, name, NULL);
    if (!is_sparse(index)) {
        err_set(e, &ERR_UNSUPPORTED, "the source %s is not a sparse registry", name);
        return err_remedy(e, "In cargo's config.toml, give it a URL that starts with " SPARSE ".");
    }
    /* cargo refuses two registries with one URL. */
    json_t *value;
    json_object_foreach (known, key, value) {
        if (json_is_string(value) && strcmp(json_string_value(value), index) == 0) {
            *out = key;
            return 0;
        }
    }
    json_object_set_new(known, name, json_string(index));
    *out = name;
    return 0;
}

int find_cargo(json_t *mirror, struct err *e)
{
    AUTO_JSON json_t *registries = json_object();
    AUTO_JSON json_t *settings = json_object();
    const struct cargo cargo = {mirror, registries, settings};
    json_object_set(mirror, "registries", registries);
    if (read_settings(settings, "config", e) < 0 || read_settings(settings, "credentials", e) < 0)
        return -1;
    anchor_ca_file(settings);
    if (site_trust_file(mirror, setting(&cargo, "http", "", "cainfo"), e) < 0)
        return -1;
    AUTO_JSON json_t *known = list_registries(&cargo);
    const char *replacement = NULL, *name;
    if (find_replacement(&cargo, known, &replacement, e) < 0 ||
        (!replacement && add_default(&cargo, e) < 0))
        return -1;
    if (replacement)
        json_object_set_new(mirror, "replace_with", json_string(replacement));
    json_t *index;
    json_object_foreach (known, name, index) {
        bool is_needed = replacement && strcmp(name, replacement) == 0;
        if (is_sparse(json_string_value(index)) &&
            add_registry(&cargo, name, json_string_value(index), is_needed, e) < 0)
            return -1;
    }
    return 0;
}
