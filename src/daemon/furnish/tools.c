/* The settings of the box's package managers. docs/packages.md describes each mirror's members. */
#include "daemon/furnish/setup.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/compile.h"

#include <ctype.h>
#include <string.h>

#define LIST_CHARACTERS URL_CHARACTERS "*?,|"

enum { MAX_SETTINGS = 256 * 1024 };

/* Appends the URLs of a list from `first` on, each between `before` and `after`. */
static void put_urls(struct setup *s, const char *member, size_t first, const char *before,
                     const char *after)
{
    const json_t *list = setup_collection(s, member, JSON_ARRAY);
    for (size_t i = first; i < json_array_size(list); i++)
        buf_printf(&s->text, "%s%s%s", before, setup_url(s, member, json_array_get(list, i)),
                   after);
}

static void set_up_uv(struct setup *s, const char *index)
{
    if (index)
        buf_printf(&s->text, "index-url = \"%s\"\n", index);
    buf_printf(&s->text, "%sextra-index-url = [\n", index ? "" : "no-index = true\n");
    put_urls(s, "indexes", 1, "    \"", "\",\n");
    buf_printf(&s->text, "]\nfind-links = [\n");
    put_urls(s, "find_links", 0, "    \"", "\",\n");
    buf_printf(&s->text, "]\n");
    setup_finish(s, s->out->only_home ? ".config/uv/uv.toml" : "/etc/uv/uv.toml");
}

static void set_up_pip(struct setup *s)
{
    const json_t *first = json_array_get(setup_collection(s, "indexes", JSON_ARRAY), 0);
    const char *index = first ? setup_url(s, "indexes", first) : NULL;
    buf_printf(&s->text,
               "[global]\ncert = %s\ndisable-pip-version-check = true\n"
               "%s = %s\nextra-index-url =\n",
               furnishing_bundle(s->out), index ? "index-url" : "no-index", index ? index : "true");
    put_urls(s, "indexes", 1, "    ", "\n");
    buf_printf(&s->text, "find-links =\n");
    put_urls(s, "find_links", 0, "    ", "\n");
    /* pip ignores a plain HTTP index unless it is listed here. */
    buf_printf(&s->text, "trusted-host =\n");
    const json_t *urls = setup_collection(s, "urls", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(urls); i++) {
        const char *text = setup_url_at(s, json_array_get(urls, i), "url");
        if (text_starts_with(text, "http://"))
            buf_printf(&s->text, "    %.*s\n", (int)strcspn(text + 7, "/"), text + 7);
    }
    setup_finish(s, s->out->only_home ? ".config/pip/pip.conf" : "/etc/pip.conf");
    set_up_uv(s, index);
}

static void set_up_npm(struct setup *s)
{
    buf_printf(&s->text,
               "registry=%s\ncafile=%s\n"
               "audit=false\nfund=false\nupdate-notifier=false\n",
               setup_url_at(s, s->mirror, "registry"), furnishing_bundle(s->out));
    json_t *scopes = setup_collection(s, "scopes", JSON_OBJECT), *registry;
    const char *scope;
    json_object_foreach (scopes, scope, registry)
        buf_printf(&s->text, "@%s:registry=%s\n",
                   setup_checked(s, "scopes", scope, strlen(scope), ALNUM "._-~"),
                   setup_url(s, "scopes", registry));
    setup_finish(s, ".npmrc");
}

static void set_up_go(struct setup *s)
{
    buf_printf(&s->text, "GOPROXY=%s\n",
               setup_plain(s, "proxy", json_object_get(s->mirror, "proxy"), LIST_CHARACTERS));
    setup_put_optional(s, "GOSUMDB=", s->mirror, "sumdb", URL_CHARACTERS " ");
    setup_put_optional(s, "GONOSUMDB=", s->mirror, "no_sumdb", LIST_CHARACTERS);
    setup_put_optional(s, "GONOPROXY=", s->mirror, "no_proxy", LIST_CHARACTERS);
    setup_finish(s, ".config/go/env");
}

/* A name that the caller has only in a variable may stand for one with dashes, as it does here. */
static void set_cargo_variable(struct setup *s, const char *name, const char *key,
                               const char *value)
{
    AUTO_FREE char *variable = mem_format("CARGO_REGISTRIES_%s_%s", name, key);
    for (char *c = variable; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    if (strchr(name, '_') && !strchr(name, '-'))
        furnishing_set(s->out, variable, value);
}

/* The gate takes the placeholder of any of the box's secrets, and puts in the one that applies. */
static struct placeholder cargo_token(struct setup *s)
{
    const json_t *urls = setup_collection(s, "urls", JSON_ARRAY);
    size_t i = 0;
    while (i < json_array_size(urls) && !json_object_get(json_array_get(urls, i), "credential"))
        i++;
    AUTO_FREE char *secret = mem_format("cargo-mirror-%zu", i + 1);
    return policy_placeholder(secret);
}

static void put_cargo_registry(struct setup *s, const char *name, const json_t *registry)
{
    AUTO_FREE char *index = mem_format("sparse+%s", setup_url_at(s, registry, "index"));
    buf_printf(&s->text, "\n[registries.%s]\nindex = \"%s\"\n", name, index);
    set_cargo_variable(s, name, "INDEX", index);
    if (!json_is_true(json_object_get(registry, "needs_token")))
        return;
    /* cargo asks a private registry nothing until it has a token. */
    const struct placeholder token = cargo_token(s);
    buf_printf(&s->text, "token = \"%s\"\n", token.text);
    set_cargo_variable(s, name, "TOKEN", token.text);
}

static void set_up_cargo(struct setup *s)
{
    buf_printf(&s->text, "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n");
    json_t *registries = setup_collection(s, "registries", JSON_OBJECT), *registry;
    const char *name;
    json_object_foreach (registries, name, registry)
        put_cargo_registry(s, setup_checked(s, "registries", name, strlen(name), ALNUM "_-"),
                           registry);
    const json_t *replacement = json_object_get(s->mirror, "replace_with");
    if (replacement)
        buf_printf(&s->text, "\n[source.crates-io]\nreplace-with = \"%s\"\n",
                   setup_plain(s, "replace_with", replacement, ALNUM "_-"));
    /* cargo looks in every directory above the project, whoever runs it. */
    setup_finish(s, s->out->only_home ? ".cargo/config.toml" : "/.cargo/config.toml");
    if (s->out->only_home)
        furnishing_set(s->out, "CARGO_HOME", FURNISH_USER_HOME "/.cargo");
}

int furnish_mirror(const char *preset, const json_t *mirror, struct furnishing *out, struct err *e)
{
    static const struct {
        const char *preset;
        void (*set_up)(struct setup *s);
    } tools[] = {
        {"apt", set_up_apt}, {"cargo", set_up_cargo}, {"go", set_up_go},
        {"npm", set_up_npm}, {"pip", set_up_pip},
    };
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (strcmp(tools[i].preset, preset) != 0)
            continue;
        struct setup s = {preset, mirror, out, {.max = MAX_SETTINGS}, .e = e};
        buf_printf(&s.text, SETUP_HEADING);
        tools[i].set_up(&s);
        buf_free(&s.text);
        return s.failed ? -1 : 0;
    }
    return err_set(e, &ERR_INVALID, "@%.64s is not a package preset", preset);
}
