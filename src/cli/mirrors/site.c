#include "cli/mirrors/site.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/words.h"
#include "wire/url.h"
#include "json/list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

bool site_is_web(struct slice url)
{
    return slice_skip_nocase(&url, "http://") || slice_skip_nocase(&url, "https://");
}

int site_set_login(struct site *site, enum site_login login, struct slice user, struct slice secret,
                   struct err *e)
{
    site->login = login;
    if (slice_to_str(user, site->user, sizeof site->user) &&
        slice_to_str(secret, site->secret, sizeof site->secret) && text_is_utf8(user) &&
        text_is_utf8(secret))
        return 0;
    return err_set(e, &ERR_INVALID, "the login for %s is not UTF-8 text, or is over %d bytes",
                   site->host.text, SITE_MAX_SECRET);
}

int site_set_encoded_login(struct site *site, struct slice base64, struct err *e)
{
    AUTO_BUF struct buf decoded = {.max = SITE_MAX_SECRET};
    if (!text_base64_decode(&decoded, base64))
        return err_set(e, &ERR_INVALID, "the login for %s is not base64", site->host.text);
    struct slice password = buf_slice(&decoded), user;
    slice_split(&password, ':', &user);
    return site_set_login(site, LOGIN_BASIC, user, password, e);
}

static int take_userinfo(struct site *site, struct slice userinfo, struct err *e)
{
    AUTO_BUF struct buf user = {.max = SITE_MAX_SECRET};
    AUTO_BUF struct buf password = {.max = SITE_MAX_SECRET};
    struct slice name;
    slice_split(&userinfo, ':', &name);
    if (!url_decode(&user, name, false) || !url_decode(&password, userinfo, false))
        return err_set(e, &ERR_INVALID,
                       "the login for %s is too long, or has a %% that is not %%25",
                       site->host.text);
    if (password.len)
        return site_set_login(site, LOGIN_BASIC, buf_slice(&user), buf_slice(&password), e);
    /* A user alone is a token, so all of the header is secret. */
    AUTO_BUF struct buf header = {.max = 2 * SITE_MAX_SECRET};
    buf_printf(&user, ":");
    buf_printf(&header, "Basic ");
    text_base64_encode(&header, buf_slice(&user));
    return site_set_login(site, LOGIN_WHOLE_HEADER, slice_str(""), buf_slice(&header), e);
}

static bool is_plain_path(struct slice path)
{
    for (size_t i = 0; i < path.len; i++)
        if (!isalnum(path.ptr[i]) && !(path.ptr[i] && strchr("._-~+%/:@=!", path.ptr[i])))
            return false;
    return true;
}

int site_parse(struct slice url, const char *setting, struct site *out, struct err *e)
{
    *out = (struct site){.is_https = slice_skip_nocase(&url, "https://")};
    bool is_web = out->is_https || slice_skip_nocase(&url, "http://");
    struct slice authority, userinfo = {0};
    bool has_path = slice_split(&url, '/', &authority);
    const uint8_t *at = authority.len ? memrchr(authority.ptr, '@', authority.len) : NULL;
    if (at && slice_take(&authority, (size_t)(at - authority.ptr), &userinfo))
        slice_skip_nocase(&authority, "@");
    if (!is_web || !is_plain_path(url) || authority.len + url.len > SITE_MAX_URL - 10 ||
        host_parse_with_port(authority, &out->host, &out->port, e) < 0) {
        err_set(e, &ERR_INVALID, "%s is not a plain http or https URL", setting);
        return err_remedy(e, "Use at most %d bytes and no query, and percent-encode any password.",
                          SITE_MAX_URL - 10);
    }
    if (!out->port)
        out->port = out->is_https ? 443 : 80;
    out->host_at = strlen(out->is_https ? "https://" : "http://");
    out->path_at = out->host_at + authority.len;
    snprintf(out->url, sizeof out->url, "%s://%.*s%s%.*s", out->is_https ? "https" : "http",
             WORD_ARGS(authority), has_path ? "/" : "", WORD_ARGS(url));
    return userinfo.len ? take_userinfo(out, userinfo, e) : 0;
}

struct slice site_path(const struct site *site)
{
    struct slice path = slice_str(site->url + site->path_at);
    while (slice_ends_with(path, "/"))
        path.len--;
    return path;
}

struct slice site_parent(struct slice path)
{
    while (path.len && path.ptr[--path.len] != '/') {
    }
    return path;
}

bool site_can_keep_secret(const struct site *site)
{
    return site->is_https || host_classify(&site->host) == ADDRESS_LOOPBACK;
}

/* HOST, to which apt may add a scheme, a port and a path. */
static bool is_machine_of(struct slice machine, const struct site *site)
{
    struct slice authority;
    struct host_name host;
    uint16_t port;
    struct err ignored;
    slice_skip_nocase(&machine, site->is_https ? "https://" : "http://");
    slice_split(&machine, '/', &authority);
    AUTO_FREE char *wanted = mem_format("/%.*s", WORD_ARGS(machine));
    AUTO_FREE char *path = mem_format("%.*s/", WORD_ARGS(site_path(site)));
    return host_parse_with_port(authority, &host, &port, &ignored) == 0 &&
           host_equals(&host, &site->host) && (!port || port == site->port) &&
           text_starts_with(path, wanted);
}

static bool take_netrc_value(struct slice *netrc, struct slice *value)
{
    *netrc = slice_trim(*netrc);
    return slice_skip_nocase(netrc, "\"") ? slice_split(netrc, '"', value)
                                          : words_next(netrc, value);
}

int site_use_netrc(struct site *site, struct slice netrc, struct err *e)
{
    if (site->login || !site_can_keep_secret(site))
        return 0;
    bool matches = false;
    struct slice word, value, user = slice_str(""), password = {0};
    while (words_next(&netrc, &word)) {
        bool starts_entry = slice_equals(word, "machine") || slice_equals(word, "default");
        if (starts_entry && matches)
            break;
        if (word.ptr[0] == '#')
            slice_split(&netrc, '\n', &value);
        else if (slice_equals(word, "machine") && take_netrc_value(&netrc, &value))
            matches = is_machine_of(value, site);
        else if (slice_equals(word, "login") && take_netrc_value(&netrc, &value) && matches)
            user = value;
        else if (slice_equals(word, "password") && take_netrc_value(&netrc, &value) && matches)
            password = value;
    }
    return password.len ? site_set_login(site, LOGIN_BASIC, user, password, e) : 0;
}

static json_t *describe_login(const struct site *site)
{
    switch (site->login) {
    case LOGIN_BASIC:
        return json_pack("{ss}", "basic", site->user);
    case LOGIN_BEARER:
        return json_string("bearer");
    case LOGIN_WHOLE_HEADER:
        return json_pack("{ss}", "header", "Authorization");
    case LOGIN_NONE:
        break;
    }
    return NULL;
}

int site_refuse_plain_login(const struct site *site, struct err *e)
{
    err_set(e, &ERR_INVALID, "the mirror at %s has a password, but no TLS", site->host.text);
    return err_remedy(e, "Give your package manager the mirror's https URL.");
}

int site_grant(json_t *mirror, const struct site *site, struct slice path, struct err *e)
{
    if (site->login && !site_can_keep_secret(site))
        return site_refuse_plain_login(site, e);
    AUTO_JSON json_t *entry =
        json_pack("{ss% so* ss*}", "url", site->url, site->path_at, "credential",
                  describe_login(site), "secret", site->login ? site->secret : NULL);
    if (path.len)
        json_object_set_new(entry, "paths", json_pack("[s%+]", path.ptr, path.len, "/**"));
    list_add(json_object_get(mirror, "urls"), json_incref(entry));
    return 0;
}

void site_trust(json_t *mirror, struct slice pem)
{
    AUTO_BUF struct buf all = {.max = 8 * CALLER_MAX_FILE};
    buf_printf(&all, "%s", json_text_at(mirror, "ca", ""));
    for (struct slice body; words_between(&pem, PEM_BEGIN, PEM_END, &body);)
        buf_printf(&all, PEM_BEGIN "%.*s" PEM_END "\n", WORD_ARGS(body));
    if (all.len)
        json_object_set_new(mirror, "ca", json_lossy(buf_slice(&all)));
}

int site_trust_file(json_t *mirror, const char *path, struct err *e)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    AUTO_FREE char *system = realpath("/etc/ssl/certs/ca-certificates.crt", NULL);
    if (real && system && strcmp(real, system) == 0)
        return 0;
    AUTO_BUF struct buf pem = {.max = CALLER_MAX_FILE};
    if (caller_read(path, &pem, e) < 0)
        return -1;
    site_trust(mirror, buf_slice(&pem));
    return 0;
}
