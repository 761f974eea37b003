#include "image/pull/registry.h"

#include "base/text.h"
#include "image/manifest.h"
#include "image/pull/headers.h"
#include "wire/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ACCEPTED                                                                                   \
    MEDIA_OCI_INDEX ", " MEDIA_OCI_MANIFEST ", " MEDIA_DOCKER_INDEX ", " MEDIA_DOCKER_MANIFEST

enum { MAX_REFUSALS = 3, MAX_TOKEN = 64 * 1024, MAX_TEXT = 256 * 1024 };

static void set_scheme(struct registry *r, bool tls)
{
    uint16_t usual = tls ? 443 : 80;
    r->origin = (struct origin){tls, r->name.host, r->name.port ? r->name.port : usual};
}

int registry_open(struct registry *r, const json_t *request, struct err *e)
{
    if (image_name_parse(json_text_at(request, "reference", ""), &r->name, e) < 0)
        return -1;
    set_scheme(r, !json_is_true(json_object_get(request, "plain_http")));
    const json_t *credentials = json_object_get(request, "credentials");
    r->withheld = json_object_size(credentials) && !origin_is_private(&r->origin);
    r->credentials = json_object_size(credentials) && !r->withheld ? credentials : NULL;
    if (client_open(&r->client, json_object_get(request, "upstream"),
                    json_integer_at(request, "timeout_ms"), e) < 0)
        return -1;
    snprintf(r->client.stage, sizeof r->client.stage, "asking %s", origin_text(&r->origin).text);
    return 0;
}

void registry_close(struct registry *r)
{
    client_close(&r->client);
    free(r->authorization);
}

static const char *credential(const struct registry *r, const char *key)
{
    return json_text_at(r->credentials, key, NULL);
}

static char *basic_authorization(const struct registry *r)
{
    const char *username = credential(r, "username"), *password = credential(r, "password");
    if (!username && !password)
        return NULL;
    AUTO_FREE char *pair = mem_format("%s:%s", username ? username : "", password ? password : "");
    AUTO_BUF struct buf encoded = {.max = MAX_TEXT};
    text_base64_encode(&encoded, slice_str(pair));
    return mem_format("Basic %s", buf_str(&encoded));
}

static char *bearer_authorization(const char *token, struct err *e)
{
    size_t len = 0;
    while (token[len] > ' ' && token[len] < 0x7f)
        len++;
    if (len > 0 && len <= MAX_TOKEN && !token[len])
        return mem_format("Bearer %s", token);
    err_set(e, &ERR_REGISTRY, "the registry's token is missing, or is not fit for a header");
    return NULL;
}

static void put_parameter(struct buf *query, const char *name, struct slice value)
{
    if (!value.len)
        return;
    buf_printf(query, "%s%s=", query->len ? "&" : "", name);
    url_encode(query, value);
}

/* An identity token is OAuth's refresh token, and is posted. Otherwise each scope goes apart. */
static void put_token_query(const struct registry *r, const struct challenge *challenge,
                            struct buf *query)
{
    AUTO_FREE char *own = mem_format("repository:%s:pull", r->name.repository);
    struct slice scopes = slice_str(*challenge->scope ? challenge->scope : own), scope;
    const char *identity = credential(r, "identity_token");
    put_parameter(query, "service", slice_str(challenge->service));
    if (identity) {
        put_parameter(query, "scope", scopes);
        put_parameter(query, "grant_type", slice_str("refresh_token"));
        put_parameter(query, "client_id", slice_str("hutch"));
        put_parameter(query, "refresh_token", slice_str(identity));
    }
    while (!identity && scopes.len) {
        slice_split(&scopes, ' ', &scope);
        put_parameter(query, "scope", scope);
    }
}

static int check_realm(const struct registry *r, const char *url, struct err *e)
{
    struct origin realm;
    if (origin_parse(url, &realm, e) < 0 || origin_check_referral(&r->origin, &realm, e) < 0)
        return -1;
    if (!r->credentials || origin_is_private(&realm))
        return 0;
    err_set(e, &ERR_UNAUTHORIZED,
            "the token service %s has no TLS, so your login is not sent there",
            origin_text(&realm).text);
    return err_remedy(e, "Have the registry's operator give it TLS.");
}

static char *ask_for_token(struct registry *r, const struct challenge *challenge, struct err *e)
{
    if (check_realm(r, challenge->realm, e) < 0)
        return NULL;
    AUTO_BUF struct buf query = {.max = MAX_TEXT}, answer = {.max = MAX_TEXT};
    put_token_query(r, challenge, &query);
    bool posts = credential(r, "identity_token");
    AUTO_FREE char *basic = posts ? NULL : basic_authorization(r);
    AUTO_FETCH struct fetch fetch = {
        .client = &r->client,
        .registry = &r->origin,
        .url = posts ? mem_strdup(challenge->realm)
                     : mem_format("%s%c%s", challenge->realm,
                                  strchr(challenge->realm, '?') ? '&' : '?', buf_str(&query)),
        .form = posts ? buf_str(&query) : NULL,
        .authorization = basic,
        .discreet = r->credentials,
        .document = &answer,
    };
    snprintf(fetch.what, sizeof fetch.what, "a token for %s", r->name.repository);
    enum fetch_status status = fetch_await(&fetch, e);
    if (status == FETCH_CHALLENGED)
        fetch_explain(&fetch, e);
    if (status != FETCH_DONE)
        return NULL;
    AUTO_JSON json_t *granted = json_parse(buf_slice(&answer), &(struct err){0});
    const char *token = json_text_at(granted, "token", "");
    return bearer_authorization(*token ? token : json_text_at(granted, "access_token", ""), e);
}

static int log_in(struct registry *r, const struct fetch *refused, struct err *e)
{
    struct challenge challenge;
    challenge_parse(buf_slice(&refused->transfer.challenges), &challenge);
    AUTO_FREE char *next = NULL;
    if (challenge.scheme == CHALLENGE_BEARER) {
        const char *token = credential(r, "token");
        next = token ? bearer_authorization(token, e) : ask_for_token(r, &challenge, e);
        if (!next)
            return -1;
    } else if (challenge.scheme == CHALLENGE_BASIC) {
        next = basic_authorization(r);
    }
    /* Repeating a wrong password could lock the account. */
    if (!next || (r->authorization && strcmp(next, r->authorization) == 0))
        return fetch_explain(refused, e);
    free(r->authorization);
    r->authorization = mem_strdup(next);
    r->logins++;
    return 0;
}

static int answer_challenge(struct registry *r, struct errand *errand, struct err *e)
{
    const struct fetch *fetch = &errand->fetch;
    if (errand->login != r->logins)
        return 0; /* another has logged in meanwhile */
    if (fetch->blob && fetch->blob->size > errand->refused_at) {
        errand->refused_at = fetch->blob->size;
        errand->refusals = 0;
    }
    return ++errand->refusals >= MAX_REFUSALS ? fetch_explain(fetch, e) : log_in(r, fetch, e);
}

void registry_prepare(struct registry *r, struct errand *errand, const char *kind,
                      const char *reference)
{
    *errand = (struct errand){
        .fetch = {.client = &r->client,
                  .registry = &r->origin,
                  .url =
                      mem_format("%s://%s/v2/%s/%s/%s", r->origin.tls ? "https" : "http",
                                 origin_text(&r->origin).text, r->name.repository, kind, reference),
                  .discreet = r->credentials}};
}

static enum fetch_status step_as_logged_in(struct registry *r, struct errand *errand, struct err *e)
{
    errand->fetch.authorization = r->authorization;
    if (!errand->fetch.running)
        errand->login = r->logins;
    return fetch_step(&errand->fetch, e);
}

enum fetch_status registry_step(struct registry *r, struct errand *errand, struct err *e)
{
    enum fetch_status status = step_as_logged_in(r, errand, e);
    if (status == FETCH_CHALLENGED)
        status =
            answer_challenge(r, errand, e) < 0 ? FETCH_FAILED : step_as_logged_in(r, errand, e);
    if (status == FETCH_FAILED && e->kind == &ERR_UNAUTHORIZED && r->withheld)
        err_remedy(e, "Your login is not sent without TLS: leave --plain-http out.");
    return status;
}

/* A certificate that is not trusted is no reason to go without. */
static bool turns_out_plain(const struct registry *r, const struct transfer *t)
{
    return r->origin.tls && origin_is_local(&r->origin) && !r->client.was_answered && t->ended &&
           t->code != CURLE_PEER_FAILED_VERIFICATION;
}

int registry_get_manifest(struct registry *r, const char *reference, struct buf *out,
                          struct digest *claimed, struct err *e)
{
    for (;;) {
        struct errand errand;
        struct fetch *fetch = &errand.fetch;
        registry_prepare(r, &errand, "manifests", reference);
        fetch->accept = ACCEPTED;
        fetch->document = out;
        snprintf(fetch->what, sizeof fetch->what, "the manifest of %s%c%.128s", r->name.repository,
                 strchr(reference, ':') ? '@' : ':', reference);
        enum fetch_status status;
        while ((status = registry_step(r, &errand, e)) == FETCH_RUNNING &&
               !turns_out_plain(r, &fetch->transfer) && client_turn(&r->client, e) == 0)
            continue;
        bool again = turns_out_plain(r, &fetch->transfer);
        if (!digest_parse(fetch->transfer.content_digest, claimed))
            *claimed = (struct digest){0};
        fetch_drop(fetch);
        if (!again)
            return status == FETCH_DONE ? 0 : -1;
        set_scheme(r, false);
    }
}
