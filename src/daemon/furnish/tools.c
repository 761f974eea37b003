/* The settings of the box's package managers. docs/packages.md describes each mirror's members.
 * A value is written only if all its characters are plain text in that file's syntax. */
#include "daemon/furnish/furnishing.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALNUM "._-"
#define URL_CHARACTERS ALNUM "._-~+%/:@[]=!"
#define LIST_CHARACTERS URL_CHARACTERS "*?,|"
#define WORDS_CHARACTERS ALNUM "._-~+/! "
#define HEADING "# Written by hutch, for a package preset.\n"

enum { MAX_VALUE = 2048, MAX_SETTINGS = 256 * 1024, MAX_KEYRINGS = 32, MAX_KEYRING = 1024 * 1024 };

/* One mirror on its way into files. The first fault stays, so the writers need not check. */
struct job {
    const char *preset;
    const json_t *mirror;
    struct furnishing *out;
    struct buf text;
    struct err *e;
    bool failed;
};

static void refuse(struct job *job, const char *member)
{
    if (!job->failed) {
        err_set(job->e, &ERR_INVALID,
                "mirrors.%s: %s is missing, is too long, or has a character that is not allowed",
                job->preset, member);
        err_remedy(job->e, "Correct that setting of your package manager; see docs/packages.md.");
    }
    job->failed = true;
}

static const char *checked(struct job *job, const char *member, const char *text, size_t len,
                           const char *characters)
{
    if (len && len <= MAX_VALUE && strspn(text, characters) == len)
        return text;
    refuse(job, member);
    return "";
}

static const char *plain(struct job *job, const char *member, const json_t *value,
                         const char *characters)
{
    return checked(job, member, json_string_value(value), json_string_length(value), characters);
}

static const char *url(struct job *job, const char *member, const json_t *value)
{
    const char *text = plain(job, member, value, URL_CHARACTERS);
    bool is_web = strncmp(text, "http://", 7) == 0 || strncmp(text, "https://", 8) == 0;
    const char *host = is_web ? strchr(text, '/') + 2 : text;
    if (!is_web || host[strcspn(host, "@/")] == '@')
        refuse(job, member);
    return host == text ? "http://" : text;
}

static const char *url_at(struct job *job, const json_t *object, const char *member)
{
    return url(job, member, json_object_get(object, member));
}

/* Writes `prefix`, the member and a line end, if it has that member. */
static void put_optional(struct job *job, const char *prefix, const json_t *object,
                         const char *member, const char *characters)
{
    const json_t *value = json_object_get(object, member);
    if (value)
        buf_printf(&job->text, "%s%s\n", prefix, plain(job, member, value, characters));
}

static json_t *collection(struct job *job, const char *member, json_type type)
{
    json_t *value = json_object_get(job->mirror, member);
    if (value && json_typeof(value) != type)
        refuse(job, member);
    return value;
}

static void add(struct job *job, const char *path, struct slice content)
{
    job->failed = job->failed || furnishing_add(job->out, path, content, job->e) < 0;
}

/* Makes a file of the text so far. A relative path is in both homes. */
static void finish(struct job *job, const char *path)
{
    if (job->text.overflowed)
        refuse(job, "its list");
    AUTO_FREE char *users = mem_format(FURNISH_USER_HOME "/%s", path);
    AUTO_FREE char *roots = mem_format("/root/%s", path);
    if (path[0] != '/')
        add(job, roots, buf_slice(&job->text));
    add(job, path[0] == '/' ? path : users, buf_slice(&job->text));
    buf_consume(&job->text, job->text.len);
    buf_printf(&job->text, HEADING);
}

/* Appends the URLs of a list from `first` on, each between `before` and `after`. */
static void put_urls(struct job *job, const char *member, size_t first, const char *before,
                     const char *after)
{
    const json_t *list = collection(job, member, JSON_ARRAY);
    for (size_t i = first; i < json_array_size(list); i++)
        buf_printf(&job->text, "%s%s%s", before, url(job, member, json_array_get(list, i)), after);
}

static void set_up_uv(struct job *job, const char *index)
{
    if (index)
        buf_printf(&job->text, "index-url = \"%s\"\n", index);
    buf_printf(&job->text, "%sextra-index-url = [\n", index ? "" : "no-index = true\n");
    put_urls(job, "indexes", 1, "    \"", "\",\n");
    buf_printf(&job->text, "]\nfind-links = [\n");
    put_urls(job, "find_links", 0, "    \"", "\",\n");
    buf_printf(&job->text, "]\n");
    finish(job, "/etc/uv/uv.toml");
}

static void set_up_pip(struct job *job)
{
    const json_t *first = json_array_get(collection(job, "indexes", JSON_ARRAY), 0);
    const char *index = first ? url(job, "indexes", first) : NULL;
    buf_printf(&job->text,
               "[global]\ncert = " FURNISH_BUNDLE "\ndisable-pip-version-check = true\n"
               "%s = %s\nextra-index-url =\n",
               index ? "index-url" : "no-index", index ? index : "true");
    put_urls(job, "indexes", 1, "    ", "\n");
    buf_printf(&job->text, "find-links =\n");
    put_urls(job, "find_links", 0, "    ", "\n");
    /* pip ignores a plain HTTP index unless it is listed here. */
    buf_printf(&job->text, "trusted-host =\n");
    const json_t *urls = collection(job, "urls", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(urls); i++) {
        const char *text = url_at(job, json_array_get(urls, i), "url");
        if (strncmp(text, "http://", 7) == 0)
            buf_printf(&job->text, "    %.*s\n", (int)strcspn(text + 7, "/"), text + 7);
    }
    finish(job, "/etc/pip.conf");
    set_up_uv(job, index);
}

static void set_up_npm(struct job *job)
{
    buf_printf(&job->text,
               "registry=%s\ncafile=" FURNISH_BUNDLE "\n"
               "audit=false\nfund=false\nupdate-notifier=false\n",
               url_at(job, job->mirror, "registry"));
    json_t *scopes = collection(job, "scopes", JSON_OBJECT), *registry;
    const char *scope;
    json_object_foreach (scopes, scope, registry)
        buf_printf(&job->text, "@%s:registry=%s\n",
                   checked(job, "scopes", scope, strlen(scope), NAME_CHARACTERS "~"),
                   url(job, "scopes", registry));
    finish(job, ".npmrc");
}

static void set_up_go(struct job *job)
{
    buf_printf(&job->text, "GOPROXY=%s\n",
               plain(job, "proxy", json_object_get(job->mirror, "proxy"), LIST_CHARACTERS));
    put_optional(job, "GOSUMDB=", job->mirror, "sumdb", URL_CHARACTERS " ");
    put_optional(job, "GONOSUMDB=", job->mirror, "no_sumdb", LIST_CHARACTERS);
    put_optional(job, "GONOPROXY=", job->mirror, "no_proxy", LIST_CHARACTERS);
    finish(job, ".config/go/env");
}

static void set_up_cargo(struct job *job)
{
    /* cargo asks a private registry nothing until it has a token. The gate replaces this one. */
    buf_printf(&job->text, "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n");
    json_t *registries = collection(job, "registries", JSON_OBJECT), *registry;
    const char *name;
    json_object_foreach (registries, name, registry) {
        buf_printf(&job->text, "\n[registries.%s]\nindex = \"sparse+%s\"\n",
                   checked(job, "registries", name, strlen(name), ALNUM "_-"),
                   url_at(job, registry, "index"));
        if (json_is_true(json_object_get(registry, "needs_token")))
            buf_printf(&job->text, "token = \"hutch-mirror\"\n");
    }
    const json_t *replacement = json_object_get(job->mirror, "replace_with");
    if (replacement)
        buf_printf(&job->text, "\n[source.crates-io]\nreplace-with = \"%s\"\n",
                   plain(job, "replace_with", replacement, ALNUM "_-"));
    /* cargo looks in every directory above the project, whoever runs it. */
    finish(job, "/.cargo/config.toml");
}

#define APT_KEYRING "/etc/apt/keyrings/hutch-%zu.gpg"

static size_t add_apt_keyrings(struct job *job)
{
    const json_t *keyrings = collection(job, "keyrings", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(keyrings); i++) {
        const char *text = json_string_value(json_array_get(keyrings, i));
        AUTO_BUF struct buf keys = {.max = MAX_KEYRING};
        if (i >= MAX_KEYRINGS || !text || !text_base64_decode(&keys, slice_str(text)))
            refuse(job, "keyrings");
        AUTO_FREE char *path = mem_format(APT_KEYRING, i);
        add(job, path, buf_slice(&keys));
    }
    return json_array_size(keyrings);
}

static void put_apt_source(struct job *job, const json_t *source, size_t keyring_count)
{
    buf_printf(&job->text, "\nTypes: %s\nURIs: %s\nSuites: %s\n",
               plain(job, "types", json_object_get(source, "types"), WORDS_CHARACTERS),
               url_at(job, source, "url"),
               plain(job, "suites", json_object_get(source, "suites"), WORDS_CHARACTERS "$()"));
    put_optional(job, "Components: ", source, "components", WORDS_CHARACTERS);
    put_optional(job, "Architectures: ", source, "architectures", WORDS_CHARACTERS);
    put_optional(job, "Trusted: ", source, "trusted", ALNUM);
    put_optional(job, "Check-Valid-Until: ", source, "check_valid_until", ALNUM);
    const json_t *keyring = json_object_get(source, "keyring");
    size_t index = (size_t)json_integer_value(keyring);
    if (keyring && (!json_is_integer(keyring) || index >= keyring_count))
        refuse(job, "keyring");
    if (!keyring)
        return;
    buf_printf(&job->text, "Signed-By: " APT_KEYRING "\n", index);
    put_optional(job, " ", source, "fingerprints", ALNUM "! ");
}

static void set_up_apt(struct job *job)
{
    static const char *const directories[] = {
        "/etc/apt/preferences.d/", "/var/cache/apt/archives/partial/", "/var/cache/debconf/",
        "/var/lib/apt/lists/partial/", "/var/log/apt/"};
    for (size_t i = 0; i < ARRAY_LEN(directories); i++)
        add(job, directories[i], slice_str(""));
    size_t keyring_count = add_apt_keyrings(job);
    const json_t *sources = collection(job, "sources", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(sources); i++)
        put_apt_source(job, json_array_get(sources, i), keyring_count);
    finish(job, "/etc/apt/sources.list.d/hutch.sources");
    /* The image has no _apt account, and the box is the sandbox. */
    buf_printf(&job->text, "APT::Sandbox::User \"root\";\nAcquire::Languages \"none\";\n");
    finish(job, "/etc/apt/apt.conf.d/50hutch");
}

int furnish_mirror(const char *preset, const json_t *mirror, struct furnishing *out, struct err *e)
{
    static const struct {
        const char *preset;
        void (*set_up)(struct job *job);
    } tools[] = {
        {"apt", set_up_apt}, {"cargo", set_up_cargo}, {"go", set_up_go},
        {"npm", set_up_npm}, {"pip", set_up_pip},
    };
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (strcmp(tools[i].preset, preset) != 0)
            continue;
        struct job job = {preset, mirror, out, {.max = MAX_SETTINGS}, .e = e};
        buf_printf(&job.text, HEADING);
        tools[i].set_up(&job);
        buf_free(&job.text);
        return job.failed ? -1 : 0;
    }
    return err_set(e, &ERR_INVALID, "@%.64s is not a package preset", preset);
}
