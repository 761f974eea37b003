/* An allowed host serves an attacker's account as gladly as the owner's. So where a secret is
 * bound, whatever could name another account is refused. Bodies are not looked at. */
#include "gate/inspect/credentials.h"

#include "base/mem.h"
#include "gate/inspect/notes.h"
#include "wire/url.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

static const char *const CREDENTIAL_HEADERS[] = {
    "*authorization", "*authentication",  "*auth",
    "*token",         "*secret",          "*password",
    "*credential",    "*credentials",     "*jwt",
    "*api-key",       "*apikey",          "*auth-key",
    "*access-key",    "*secret-key",      "*private-key",
    "*app-key",       "*application-key", "*subscription-key",
    "*functions-key", "*license-key",     "*master-key",
    "x-key",          "x-jfrog-art-api",  NULL,
};
/* Named like those, but they name no account. */
static const char *const HARMLESS_HEADERS[] = {
    "*csrf*",      "*xsrf*",     "*idempotency*", "*continuation*",      "*page-token",
    "*next-token", "lock-token", "sync-token",    "x-amzn-client-token", "x-ms-session-token",
    NULL,
};
static const char *const CREDENTIAL_PARAMETERS[] = {
    "key",
    "token",
    "auth",
    "authorization",
    "password",
    "jwt",
    "*api-key",
    "*apikey",
    "api-token",
    "access-key",
    "access-token",
    "accesstoken",
    "auth-token",
    "oauth-token",
    "private-token",
    "job-token",
    "client-secret",
    "subscription-key",
    "x-amz-credential",
    "x-goog-credential",
    NULL,
};
/* A browser cannot give a WebSocket a header, so some services read a key from a subprotocol. */
static const char *const KEYED_SUBPROTOCOLS[] = {
    "openai-insecure-api-key.",
    "base64url.bearer.authorization.k8s.io.",
};
/* Load balancers set these for a whole domain, so they may come from a host that was not opened. */
static const char *const BALANCER_COOKIES[] = {
    "__cf_bm", "__cflb", "_cfuvid", "awsalb", "awsalbcors", NULL,
};
/* What services ask for as the password when a token is the user. */
static const char *const FILLER_PASSWORDS[] = {"", "x", "x-oauth-basic", "api_token", NULL};

enum { TOKEN_LEAST = 20 };

/* Another secret's placeholder is as harmless as this host's. So is a secret that was masked in a
 * redirect or a link, and is now sent back. */
static bool is_ours(const struct bound *bound, struct slice text)
{
    size_t masked = 0;
    while (masked < text.len && text.ptr[masked] == SCRUB_MASK)
        masked++;
    if (masked == text.len)
        return true;
    for (size_t i = 0; i < bound->count; i++)
        if (slice_equals(text, policy_placeholder(bound->bindings[i]->name).text))
            return true;
    json_t *secrets = (json_t *)bound->box->secrets;
    for (void *at = json_object_iter(secrets); at; at = json_object_iter_next(secrets, at))
        if (slice_equals(text, policy_placeholder(json_object_iter_key(at)).text))
            return true;
    return false;
}

/* For a scheme or a user beside a placeholder. Some services take the user as the token, and then
 * ignore the password. */
static bool is_only_a_name(const struct bound *bound, struct slice text)
{
    if (text.len < TOKEN_LEAST || memchr(text.ptr, '@', text.len) || is_ours(bound, text))
        return true;
    size_t run = 0;
    for (size_t i = 0; i < text.len; i++) {
        run = isalpha(text.ptr[i]) ? run + 1 : 0;
        if (isdigit(text.ptr[i]) || run >= TOKEN_LEAST)
            return false;
    }
    return true;
}

static bool is_declared_user(const struct bound *bound, struct slice user)
{
    for (size_t i = 0; i < bound->count; i++)
        if (bound->bindings[i]->position == SECRET_BASIC &&
            slice_equals(user, bound->bindings[i]->key))
            return true;
    return false;
}

static bool pair_is_ours(const struct bound *bound, struct slice password)
{
    struct slice user;
    slice_split(&password, ':', &user);
    if (is_ours(bound, user) && field_is_among(password, FILLER_PASSWORDS))
        return true;
    return is_ours(bound, password) &&
           (is_declared_user(bound, user) || is_only_a_name(bound, user));
}

static struct slice unquote(struct slice text)
{
    bool is_quoted = text.len >= 2 && text.ptr[0] == '"' && text.ptr[text.len - 1] == '"';
    return is_quoted ? slice_of(text.ptr + 1, text.len - 2) : text;
}

static bool is_word(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum(text.ptr[i]) && !strchr("-_.@!", text.ptr[i]))
            return false;
    return true;
}

/* Drops a name and the separator after it, if the text starts so. */
static struct slice after_name(const struct bound *bound, struct slice text, char separator)
{
    struct slice name, rest = text;
    bool has_name = slice_split(&rest, separator, &name) &&
                    (is_ours(bound, name) || (is_word(name) && is_only_a_name(bound, name)));
    return has_name && rest.len ? slice_trim(rest) : text;
}

/* Basic, or [SCHEME ][NAME=][USER:]PLACEHOLDER with nothing beside it. */
static bool value_is_ours(const struct bound *bound, struct slice value)
{
    AUTO_BUF struct buf pair = {.max = value.len};
    if (basic_decode(&pair, value))
        return pair_is_ours(bound, buf_slice(&pair));
    /* What a client sends when its token is empty. */
    if (slice_equals_nocase(value, "bearer"))
        return true;
    value = unquote(after_name(bound, after_name(bound, value, ' '), '='));
    return is_ours(bound, after_name(bound, value, ':'));
}

struct cookie_key {
    char text[48];
};

static struct cookie_key key_of_cookie(const struct host_name *host, struct slice cookie)
{
    struct slice name;
    slice_split(&cookie, '=', &name);
    name = slice_trim(name);
    cookie = unquote(slice_trim(cookie));
    AUTO_BUF struct buf text = {.max = SIZE_MAX / 2};
    buf_printf(&text, "%s %.*s=%.*s", host->text, (int)name.len, name.ptr, (int)cookie.len,
               cookie.ptr);
    uint8_t digest[32] = {0};
    struct cookie_key key = {0};
    if (EVP_Digest(text.data, text.len, digest, NULL, EVP_sha256(), NULL) == 1)
        EVP_EncodeBlock((uint8_t *)key.text, digest, sizeof digest);
    return key;
}

void credentials_note_cookie(const struct box *box, const struct host_name *host,
                             struct slice set_cookie)
{
    struct slice cookie;
    slice_split(&set_cookie, ';', &cookie);
    struct cookie_key key = key_of_cookie(host, cookie);
    if (key.text[0])
        notes_set(box, "cookies", key.text, json_true(), COOKIES_KEPT);
}

static bool cookie_is_ours(const struct bound *bound, struct slice cookie)
{
    struct slice name, value = cookie;
    slice_split(&value, '=', &name);
    /* Some servers end a cookie at a comma or a space, and would find a second one. */
    bool is_single = !memchr(value.ptr, ',', value.len) && !memchr(value.ptr, ' ', value.len) &&
                     !memchr(value.ptr, '\t', value.len);
    if ((is_single && field_is_among(name, BALANCER_COOKIES)) || is_ours(bound, unquote(value)))
        return true;
    struct cookie_key key = key_of_cookie(bound->host, cookie);
    if (!notes_get(bound->box, "cookies", key.text))
        return false;
    /* A session's cookie must outlast those that change with each response. */
    notes_set(bound->box, "cookies", key.text, json_true(), COOKIES_KEPT);
    return true;
}

static bool cookies_are_ours(const struct bound *bound, struct slice cookies)
{
    while (cookies.len) {
        struct slice cookie;
        slice_split(&cookies, ';', &cookie);
        if (!cookie_is_ours(bound, slice_trim(cookie)))
            return false;
    }
    return true;
}

static bool subprotocols_are_ours(const struct bound *bound, struct slice list)
{
    for (struct slice item; http_next_item(&list, &item);) {
        for (size_t i = 0; i < ARRAY_LEN(KEYED_SUBPROTOCOLS); i++) {
            struct slice start, key = item;
            if (slice_take(&key, strlen(KEYED_SUBPROTOCOLS[i]), &start) &&
                field_is(start, KEYED_SUBPROTOCOLS[i]) && !is_ours(bound, key))
                return false;
        }
    }
    return true;
}

bool bound_allows_foreign(const struct bound *bound)
{
    for (size_t i = 0; i < bound->count; i++)
        if (!bound->bindings[i]->allows_foreign_credentials)
            return false;
    return true;
}

bool credentials_admit_header(const struct bound *bound, const struct http_header *header)
{
    if (bound_allows_foreign(bound))
        return true;
    struct slice value = slice_trim(header->value);
    bool is_declared = false;
    for (size_t i = 0; i < bound->count; i++) {
        const struct secret_binding *binding = bound->bindings[i];
        if (binding->position != SECRET_HEADER || !field_is(header->name, binding->key))
            continue;
        is_declared = true;
        const char *wanted = binding->prefix ? binding->prefix : "";
        struct slice prefix, rest = value;
        if (slice_take(&rest, strlen(wanted), &prefix) && slice_equals(prefix, wanted) &&
            is_ours(bound, rest))
            return true;
    }
    if (field_is(header->name, "cookie"))
        return cookies_are_ours(bound, value);
    if (!is_declared && field_is(header->name, "sec-websocket-protocol"))
        return subprotocols_are_ours(bound, value);
    if (!is_declared && (!field_is_among(header->name, CREDENTIAL_HEADERS) ||
                         field_is_among(header->name, HARMLESS_HEADERS)))
        return true;
    return value_is_ours(bound, value);
}

static bool parameter_is_ours(const struct bound *bound, struct slice name, struct slice value)
{
    bool is_credential = parameter_is_among(name, CREDENTIAL_PARAMETERS);
    for (size_t i = 0; i < bound->count && !is_credential; i++)
        is_credential = bound->bindings[i]->position == SECRET_QUERY &&
                        parameter_is_among(name, (const char *[]){bound->bindings[i]->key, NULL});
    AUTO_BUF struct buf decoded = {.max = value.len};
    return !is_credential ||
           (url_decode(&decoded, value, true) && is_ours(bound, buf_slice(&decoded)));
}

static bool complain(struct complaint *why, const char *place, struct slice name)
{
    snprintf(why->text, sizeof why->text, "the %s %.*s has another", place,
             (int)min_u64(name.len, 64), name.ptr);
    return false;
}

bool credentials_are_ours(const struct bound *bound, const struct message *request,
                          struct complaint *why)
{
    if (bound_allows_foreign(bound))
        return true;
    for (size_t i = 0; i < request->header_count; i++)
        if (!credentials_admit_header(bound, &request->headers[i]))
            return complain(why, "header", request->headers[i].name);
    struct slice query = target_query(request->target);
    for (struct slice name, value; query_next(&query, &name, &value);)
        if (!parameter_is_ours(bound, name, value))
            return complain(why, "query parameter", name);
    return true;
}
