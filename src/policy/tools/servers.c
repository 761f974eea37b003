#include "policy/tools/servers.h"

#include "base/blame.h"
#include "base/mem.h"
#include "policy/ceiling.h"
#include "policy/part.h"
#include "policy/revision.h"
#include "policy/secret.h"
#include "wire/http.h"
#include "json/list.h"

#include <string.h>

enum { DEFAULT_TIMEOUT_MS = 120000 };

int server_url_parse(const char *text, struct server_url *out, struct err *e)
{
    struct slice rest = slice_str(text);
    out->secure = slice_skip(&rest, "https://");
    bool has_scheme = out->secure || slice_skip(&rest, "http://");
    const char *authority = (const char *)rest.ptr;
    size_t len = strcspn(authority, "/");
    out->target = authority[len] ? authority + len : "/";
    if (!has_scheme || memchr(authority, '@', len) ||
        !http_target_is_valid(slice_str(out->target))) {
        err_set(e, &ERR_INVALID, "a server's URL must be http or https, with no user or space");
        return err_remedy(e,
                          "Write it as https://tickets.example/mcp, with its token in `secrets`.");
    }
    if (host_parse_with_port(slice_of(authority, len), &out->host, &out->port, e) < 0)
        return -1;
    out->port = out->port ? out->port : out->secure ? 443 : 80;
    return 0;
}

const json_t *servers_of_request(const struct policy_inputs *inputs)
{
    const json_t *given = json_object_get(inputs->box, "servers");
    return json_is_null(given) ? NULL : given;
}

json_t *servers_list_rules(const struct policy_inputs *inputs, const json_t *profile)
{
    const json_t *sources[] = {json_object_get(profile, "servers"), servers_of_request(inputs)},
                 *server;
    json_t *rules = json_array();
    const char *name;
    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        json_object_foreach ((json_t *)sources[i], name, server)
            json_array_extend(rules, json_object_get(server, "allow"));
    return rules;
}

/* A remote server has no use for a placeholder, so its first secret is a bearer token. */
static json_t *define_secret(const struct secret_flag *flag, const json_t *profile,
                             const struct server_url *url, bool is_first, struct err *e)
{
    json_t *secret =
        json_deep_copy(json_object_get(json_object_get(profile, "secrets"), flag->name));
    if (flag->has_host) {
        secret = secret ? secret : json_object();
        json_object_set_new(secret, "hosts",
                            json_pack("[s]", hosts_format(&flag->hosts, flag->port).text));
    } else if (!secret && url) {
        secret = json_pack("{s:[s],s:b}", "hosts", host_format(&url->host, url->port).text,
                           "plain_http", !url->secure);
    } else if (!secret) {
        err_set(e, &ERR_INVALID, "the secret %s is bound to no host", flag->name);
        err_remedy(e, "Write %s@HOST, or describe it under the profile's `secrets`.", flag->name);
        return NULL;
    }
    if (json_object_get(json_object_get(secret, "from"), "command")) {
        err_set(e, &ERR_UNSUPPORTED, "a server cannot have %s from a host command", flag->name);
        err_remedy(e, "Take it from a variable, a file or the store.");
    } else if (url && !is_first && !json_object_get(secret, "as")) {
        err_set(e, &ERR_INVALID, "nothing says how %s is to be sent", flag->name);
        err_remedy(e, "Give it `as` under the profile's `secrets`.");
    } else {
        if (url && !json_object_get(secret, "as"))
            json_object_set_new(secret, "as", json_string("bearer"));
        return secret;
    }
    json_decref(secret);
    return NULL;
}

static json_t *define_secrets(const json_t *server, const json_t *profile,
                              const struct server_url *url, struct err *e)
{
    AUTO_JSON json_t *secrets = json_object();
    size_t i;
    const json_t *text;
    json_array_foreach (json_object_get(server, "secrets"), i, text) {
        struct secret_flag flag;
        if (secret_flag_parse(text, &flag, e) < 0 ||
            json_object_set_new(secrets, flag.name, define_secret(&flag, profile, url, i == 0, e)) <
                0)
            return NULL;
    }
    return json_incref(secrets);
}

static json_t *define_rules(const json_t *server, const struct server_url *url)
{
    json_t *given = json_object_get(server, "allow");
    if (json_array_size(given) || !url)
        return json_is_array(given) ? json_incref(given) : json_array();
    struct hosts hosts = hosts_one(&url->host);
    return json_pack("[{s:s,s:i,s:o*}]", "host", host_format(&url->host, 0).text, "port", url->port,
                     "private", hosts_are_private(&hosts) ? json_true() : NULL);
}

/* A server's box has no tools itself. A remote one's runs nothing, so its risk is not the agent's.
 */
static json_t *compile_box(const struct policy_inputs *inputs, const json_t *profile,
                           const json_t *revision, const json_t *server, struct err *e)
{
    struct server_url parsed = {0};
    const char *text = json_text_at(server, "url", NULL);
    if (text && server_url_parse(text, &parsed, e) < 0)
        return NULL;
    const struct server_url *url = text ? &parsed : NULL;
    json_t *secrets = define_secrets(server, profile, url, e);
    if (!secrets)
        return NULL;
    AUTO_JSON json_t *file = json_pack(
        "{s:{s:{s:{s:o},s:o,s:{s:s},s:s*,s:O*,s:O*,s:O*}}}", "profiles", "server", "network",
        "allow", define_rules(server, url), "secrets", secrets, "tools", "*", "deny", "risk",
        url ? NULL : json_text_at(revision, "risk", NULL), "image",
        json_object_get(server, "image"), "isolation", json_object_get(server, "isolation"),
        "limits", json_object_get(server, "limits"));
    AUTO_JSON json_t *manifest = json_copy((json_t *)inputs->manifest);
    json_object_del(manifest, "profiles");
    /* A check has no mirrors. The daemon refuses a box whose server lacks one. */
    return (inputs->mirrors ? policy_compile : revision_for_review)(
        &(struct policy_inputs){.manifest = manifest, .file = file, .mirrors = inputs->mirrors}, e);
}

static json_t *mirrors_for(const json_t *policy, const json_t *mirrors)
{
    const json_t *presets = json_object_get(policy, "presets");
    json_t *used = json_array_size(presets) ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(presets); i++)
        json_object_set_new(used, list_text(presets, i),
                            json_deep_copy(json_object_get(mirrors, list_text(presets, i))));
    return used;
}

static int add_servers(const struct policy_inputs *inputs, const json_t *profile,
                       const json_t *given, json_t *revision, struct err *e)
{
    bool is_public = given != servers_of_request(inputs);
    const char *name, *secret_name;
    const json_t *server, *secret;
    json_object_foreach ((json_t *)given, name, server) {
        if (json_object_get(json_object_get(revision, "servers"), name)) {
            err_set(e, &ERR_INVALID, "the profile has a server `%s` already", name);
            return err_remedy(e, "Give the other one another name.");
        }
        json_t *policy = compile_box(inputs, profile, revision, server, e);
        if (!policy)
            return err_blame(e, "server `%s`", name);
        json_object_foreach (json_object_get(policy, "secrets"), secret_name, secret)
            json_object_del(json_object_get(revision, "secrets"), secret_name);
        const json_t *timeout = json_object_get(server, "timeout");
        if (!json_object_get(revision, "servers"))
            json_object_set_new(revision, "servers", json_object());
        json_object_set_new(
            json_object_get(revision, "servers"), name,
            json_pack("{s:O*,s:O*,s:I,s:o*,s:O*,s:O*,s:o}", "url", json_object_get(server, "url"),
                      "command", json_object_get(server, "command"), "timeout_ms",
                      (json_int_t)(timeout ? shape_ms(timeout) : DEFAULT_TIMEOUT_MS), "mirrors",
                      mirrors_for(policy, inputs->mirrors), "env",
                      is_public ? json_object_get(server, "env") : NULL, "headers",
                      is_public ? json_object_get(server, "headers") : NULL, "policy", policy));
    }
    return 0;
}

int servers_compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                    struct err *e)
{
    const json_t *given = servers_of_request(inputs);
    if ((given && shape_check(&SERVERS_SHAPE, given, "servers", NULL, e) < 0) ||
        add_servers(inputs, profile, json_object_get(profile, "servers"), revision, e) < 0)
        return -1;
    return add_servers(inputs, profile, given, revision, e);
}

static bool is_listed(const json_t *server, const json_t *listed)
{
    const char *key = json_object_get(server, "url") ? "url" : "command";
    const json_t *box = json_object_get(json_object_get(server, "policy"), "box");
    return json_equal(json_object_get(server, key), json_object_get(listed, key)) &&
           (!json_object_get(listed, "image") ||
            json_equal(json_object_get(box, "image"), json_object_get(listed, "image")));
}

int servers_check_ceiling(const json_t *ceiling, struct err *e)
{
    const char *name, *key;
    json_t *server, *value;
    json_object_foreach (json_object_get(ceiling, "servers"), name, server) {
        json_object_foreach (server, key, value) {
            if (strcmp(key, "url") == 0 || strcmp(key, "command") == 0 || strcmp(key, "image") == 0)
                continue;
            err_set(e, &ERR_INVALID, "a ceiling cannot bound `%s` of the server `%s`", key, name);
            return err_remedy(e, "Give only its `url`, or its `command` and `image`.");
        }
    }
    return 0;
}

int servers_bound(const json_t *listed, bool drops, json_t *revision, struct err *e)
{
    json_t *servers = json_object_get(revision, "servers"), *server;
    const char *name;
    void *next;
    json_object_foreach_safe(servers, next, name, server)
    {
        if (is_listed(server, json_object_get(listed, name)))
            continue;
        AUTO_FREE char *what = mem_format("the server `%s` in this form", name);
        if (!drops)
            return ceiling_refuse(what, "Leave it out", e);
        json_object_del(servers, name);
    }
    return 0;
}
