#include "image/pull/origin.h"

#include <curl/curl.h>
#include <string.h>

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

/* By libcurl's own parser, so that what is judged is what it would dial. */
static bool read_parts(CURLU *url, struct origin *out)
{
    char *scheme = NULL, *host = NULL, *port = NULL, *user = NULL, *zone = NULL;
    uint64_t number = 0;
    bool sound = curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 (strcmp(scheme, "https") == 0 || strcmp(scheme, "http") == 0) &&
                 curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_USER, &user, 0) == CURLUE_NO_USER &&
                 curl_url_get(url, CURLUPART_ZONEID, &zone, 0) != CURLUE_OK &&
                 host_parse(slice_str(host), &out->host, &(struct err){0}) == 0 &&
                 slice_to_u64(slice_str(port), &number) && number > 0 && number <= UINT16_MAX;
    out->tls = sound && strcmp(scheme, "https") == 0;
    out->port = (uint16_t)number;
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_free(user);
    curl_free(zone);
    return sound;
}

int origin_parse(const char *url, struct origin *out, struct err *e)
{
    CURLU *parsed = curl_url();
    bool sound = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 read_parts(parsed, out);
    curl_url_cleanup(parsed);
    if (sound)
        return 0;
    return err_set(e, &ERR_REGISTRY,
                   "the registry refers to what is not a plain http or https URL");
}

bool origin_equals(const struct origin *a, const struct origin *b)
{
    return a->tls == b->tls && a->port == b->port && host_equals(&a->host, &b->host);
}

bool origin_is_local(const struct origin *origin)
{
    return host_classify(&origin->host) == ADDRESS_LOOPBACK;
}

bool origin_is_private(const struct origin *origin)
{
    return origin->tls || origin_is_local(origin);
}

struct host_text origin_text(const struct origin *origin)
{
    bool usual = origin->port == (origin->tls ? HTTPS_PORT : HTTP_PORT);
    return host_format(&origin->host, usual ? 0 : origin->port);
}

int origin_check_referral(const struct origin *registry, const struct origin *to, struct err *e)
{
    const char *objection = NULL;
    if (host_classify(&to->host) == ADDRESS_FORBIDDEN)
        objection = "where no pull may go";
    else if (origin_is_local(to) && !origin_is_local(registry))
        objection = "which is this machine";
    else if (!origin_is_private(to) && registry->tls)
        objection = "without TLS";
    if (!objection)
        return 0;
    err_set(e, &ERR_REGISTRY, "%s refers to %s, %s", origin_text(registry).text,
            origin_text(to).text, objection);
    return err_remedy(e, "Tell the registry's operator, or pull from another registry.");
}
