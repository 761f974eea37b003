#include "policy/mirror.h"

#include "base/mem.h"
#include "policy/rule.h"
#include "policy/secret.h"

#include <string.h>
#include <strings.h>

enum { MAX_URLS = 64 };

/* It has a '-', so it is no variable's name. */
static char *secret_name(const char *preset, size_t index)
{
    return mem_format("%s-mirror-%zu", preset, index + 1);
}

static int parse_url(const char *url, struct hosts *host, uint16_t *port, bool *plain,
                     struct err *e)
{
    *plain = strncasecmp(url, "http://", 7) == 0;
    if (!*plain && strncasecmp(url, "https://", 8) != 0)
        return err_set(e, &ERR_INVALID, "its url must start with http:// or https://");
    const char *authority = strchr(url, ':') + 3;
    struct slice text = slice_of(authority, strcspn(authority, "/?#"));
    if (memchr(text.ptr, '@', text.len) || memchr(text.ptr, '*', text.len))
        return err_set(e, &ERR_INVALID, "its url must name one host, and no user or password");
    if (hosts_parse(text, host, port, e) < 0)
        return -1;
    if (!*port)
        *port = *plain ? 80 : 443;
    return 0;
}

static int expand_url(const char *preset, size_t index, const json_t *given, json_t *rules,
                      json_t *secrets, struct err *e)
{
    const json_t *paths = json_object_get(given, "paths");
    const json_t *credential = json_object_get(given, "credential");
    struct hosts host;
    uint16_t port = 0;
    bool plain;
    if (parse_url(json_text_at(given, "url", ""), &host, &port, &plain, e) < 0 ||
        (paths && shape_check(&RULE_PATHS_SHAPE, paths, "paths", NULL, e) < 0) ||
        (credential && shape_check(&SECRET_POSITION_SHAPE, credential, "credential", NULL, e) < 0))
        return -1;
    AUTO_JSON json_t *downloads = json_pack("{s:[s,s],s:o*,s:b}", "methods", "GET", "HEAD", "paths",
                                            paths ? rule_paths(paths) : NULL, "for_mirror", true);
    json_t *rule = rule_for(&host, port);
    json_object_update(rule, downloads);
    json_object_set_new(rule, "private", json_true());
    json_array_append_new(rules, rule);
    if (!credential)
        return 0;
    AUTO_FREE char *name = secret_name(preset, index);
    return json_object_set_new(secrets, name,
                               json_pack("{s:[s],s:{s:s,s:i},s:o,s:O,s:b}", "hosts",
                                         hosts_format(&host, port).text, "from", "mirror", preset,
                                         "index", (int)index, "as", json_deep_copy(credential),
                                         "only", downloads, "plain_http", plain));
}

int mirror_expand(const char *preset, const json_t *mirrors, json_t *rules, json_t *secrets,
                  struct err *e)
{
    const json_t *urls = json_object_get(json_object_get(mirrors, preset), "urls");
    if (json_array_size(urls) == 0 || json_array_size(urls) > MAX_URLS) {
        err_set(e, &ERR_INVALID, "@%s needs 1 to %d urls in mirrors.%s", preset, MAX_URLS, preset);
        return err_remedy(e, "The `hutch` command finds them in your package manager's settings. "
                             "Through the API, send them in `mirrors`.");
    }
    for (size_t i = 0; i < json_array_size(urls); i++) {
        if (expand_url(preset, i, json_array_get(urls, i), rules, secrets, e) < 0) {
            err_set(e, &ERR_INVALID, "mirror %zu of @%s cannot be used: %s", i + 1, preset,
                    e->cause);
            return err_remedy(e, "Correct it in the package manager's own settings.");
        }
    }
    return 0;
}

void mirror_forget(const char *preset, json_t *secrets)
{
    for (size_t i = 0; i < MAX_URLS; i++) {
        AUTO_FREE char *name = secret_name(preset, i);
        json_object_del(secrets, name);
    }
}
