/* npm knows its default and where its files are, but shows no login. So we read the files too. */
#include "cli/mirrors/finders.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE_PREFIX "npm_config_"

/* With each ${NAME} replaced. One that is not set stays, as in npm, unless it is ${NAME?}. */
static json_t *expand(struct slice text)
{
    AUTO_BUF struct buf out = {.max = CALLER_MAX_FILE};
    struct slice before, name;
    while (slice_split(&text, '$', &before)) {
        buf_append(&out, before.ptr, before.len);
        struct slice rest = text;
        bool is_variable = slice_skip_nocase(&rest, "{") && slice_split(&rest, '}', &name);
        bool is_optional = is_variable && slice_ends_with(name, "?");
        AUTO_FREE char *variable =
            is_variable ? slice_dup(slice_of(name.ptr, name.len - is_optional)) : NULL;
        const char *value = variable ? getenv(variable) : NULL;
        buf_printf(&out, "%s", value ? value : is_optional ? "" : "$");
        if (value || is_optional)
            text = rest;
    }
    buf_append(&out, before.ptr, before.len);
    return json_lossy(buf_slice(&out));
}

static struct slice bare_value(struct slice text)
{
    text = slice_trim(text);
    struct slice value = words_unquote(text);
    if (value.len == text.len) {
        slice_split(&text, ';', &value);
        text = value;
        slice_split(&text, '#', &value);
    }
    return slice_trim(value);
}

static int read_npmrc(json_t *settings, const char *path, struct err *e)
{
    AUTO_BUF struct buf file = {.max = CALLER_MAX_FILE};
    if (caller_read(path, &file, e) < 0)
        return -1;
    for (struct slice rest = buf_slice(&file), line, name; rest.len;) {
        slice_split(&rest, '\n', &line);
        if (!slice_split(&line, '=', &name))
            continue;
        AUTO_JSON json_t *key = expand(bare_value(name));
        json_object_set_new(settings, json_string_value(key), expand(bare_value(line)));
    }
    return 0;
}

static int read_variables(json_t *settings, struct err *e)
{
    for (char **entry = environ; *entry; entry++) {
        struct slice value = slice_str(*entry), name;
        if (!slice_skip_nocase(&value, VARIABLE_PREFIX) || !slice_split(&value, '=', &name) ||
            !value.len)
            continue;
        AUTO_FREE char *key = slice_dup(name);
        for (char *c = key; key[0] != '/' && *c; c++)
            *c = (char)(*c == '_' && c > key ? '-' : tolower((unsigned char)*c));
        json_object_set_new(settings, key, json_lossy(value));
        bool names_file = strcmp(key, "userconfig") == 0 || strcmp(key, "globalconfig") == 0;
        if (names_file && caller_check_path(strchr(*entry, '=') + 1, e) < 0)
            return -1;
    }
    return 0;
}

static struct slice login_setting(const json_t *settings, struct slice place, const char *name)
{
    AUTO_FREE char *slashed = mem_format("//%.*s/:%s", WORD_ARGS(place), name);
    AUTO_FREE char *bare = mem_format("//%.*s:%s", WORD_ARGS(place), name);
    return slice_str(json_text_at(settings, slashed, json_text_at(settings, bare, "")));
}

static int use_login_of(const json_t *settings, struct slice place, struct site *site,
                        struct err *e)
{
    struct slice token = login_setting(settings, place, "_authToken");
    struct slice pair = login_setting(settings, place, "_auth");
    struct slice user = login_setting(settings, place, "username");
    struct slice encoded = login_setting(settings, place, "_password");
    if (token.len)
        return site_set_login(site, LOGIN_BEARER, slice_str(""), token, e);
    if (pair.len)
        return site_set_encoded_login(site, pair, e);
    if (!user.len || !encoded.len)
        return 0;
    AUTO_BUF struct buf password = {.max = SITE_MAX_SECRET};
    if (!text_base64_decode(&password, encoded))
        return err_set(e, &ERR_INVALID, "the _password for %s is not base64", site->host.text);
    return site_set_login(site, LOGIN_BASIC, user, buf_slice(&password), e);
}

static int add_registry(json_t *mirror, const json_t *settings, const char *setting, json_t *into,
                        const char *member, struct err *e)
{
    struct site site;
    if (site_parse(slice_str(json_text_at(settings, setting, "")), setting, &site, e) < 0)
        return -1;
    /* The login of the longest part of the URL that has one. */
    struct slice place =
        slice_of(site.url + site.host_at, site.path_at - site.host_at + site_path(&site).len);
    for (; place.len && !site.login; place = site_parent(place))
        if (use_login_of(settings, place, &site, e) < 0)
            return -1;
    json_object_set_new(into, member, json_string(site.url));
    return site_grant(mirror, &site, site_path(&site), e);
}

static int add_scopes(json_t *mirror, json_t *settings, struct err *e)
{
    AUTO_JSON json_t *scopes = json_object();
    json_object_set(mirror, "scopes", scopes);
    const char *key;
    json_t *value;
    json_object_foreach (settings, key, value) {
        struct slice rest = slice_str(key), name;
        if (!slice_skip_nocase(&rest, "@") || !slice_split(&rest, ':', &name) ||
            !slice_equals(rest, "registry"))
            continue;
        AUTO_FREE char *scope = slice_dup(name);
        if (add_registry(mirror, settings, key, scopes, scope, e) < 0)
            return -1;
    }
    return 0;
}

static int add_trust(json_t *mirror, const json_t *answer, const json_t *settings, struct err *e)
{
    const json_t *inline_ca = json_object_get(answer, "ca");
    site_trust(mirror, slice_str(json_text_at(answer, "ca", "")));
    for (size_t i = 0; i < json_array_size(inline_ca); i++)
        if (json_is_string(json_array_get(inline_ca, i)))
            site_trust(mirror, slice_str(json_string_value(json_array_get(inline_ca, i))));
    /* npm's answer has ~ expanded. */
    const char *file = json_text_at(answer, "cafile", json_text_at(settings, "cafile", NULL));
    if (site_trust_file(mirror, file, e) < 0)
        return -1;
    return site_trust_file(mirror, getenv("NODE_EXTRA_CA_CERTS"), e);
}

int find_npm(json_t *mirror, struct err *e)
{
    /* --global leaves the project's file out, and with no cache npm writes no log. */
    const struct tool_call call = {
        .argv = (const char *const[]){"npm", "config", "list", "--json", "--global",
                                      "--cache=/dev/null", "--no-update-notifier", NULL},
        .install = "npm",
        .check = "npm config list",
    };
    AUTO_JSON json_t *variables = json_object();
    AUTO_JSON json_t *answer = read_variables(variables, e) < 0 ? NULL : caller_ask(&call, e);
    if (!answer)
        return -1;
    AUTO_JSON json_t *settings =
        json_pack("{ss}", "registry", json_text_at(answer, "registry", ""));
    if (read_npmrc(settings, json_text_at(answer, "globalconfig", NULL), e) < 0 ||
        read_npmrc(settings, json_text_at(answer, "userconfig", NULL), e) < 0)
        return -1;
    json_object_update(settings, variables);
    if (add_registry(mirror, settings, "registry", mirror, "registry", e) < 0 ||
        add_scopes(mirror, settings, e) < 0)
        return -1;
    return add_trust(mirror, answer, settings, e);
}
