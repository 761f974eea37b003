#include "gate/proxy.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/no_proxy.h"
#include "wire/url.h"

#include <stdio.h>
#include <string.h>

static bool read_credentials(struct slice given, struct proxy *out)
{
    AUTO_BUF struct buf plain = {.max = PROXY_MAX_CREDENTIALS};
    if (!url_decode(&plain, given, false) ||
        (!memchr(given.ptr, ':', given.len) && !buf_append(&plain, ":", 1)))
        return false;
    AUTO_BUF struct buf encoded = {.max = sizeof out->authorization};
    text_base64_encode(&encoded, buf_slice(&plain));
    snprintf(out->authorization, sizeof out->authorization, "Basic %s", buf_str(&encoded));
    return true;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_url(const char *url, struct proxy *out)
{
    *out = (struct proxy){0};
    struct slice rest = slice_str(url), credentials, authority;
    if (!slice_skip_nocase(&rest, "http://") && strstr(url, "://"))
        return "only an http:// proxy can be used";
    const uint8_t *at = memrchr(rest.ptr, '@', rest.len);
    if (at) {
        slice_take(&rest, (size_t)(at - rest.ptr), &credentials);
        slice_skip_nocase(&rest, "@");
        if (!read_credentials(credentials, out))
            return "the proxy's user and password are too long, or have a % that is not %25";
    }
    slice_split(&rest, '/', &authority);
    if (host_parse_with_port(authority, &out->host, &out->port, &(struct err){0}) < 0)
        return "the proxy is not given as http://HOST:PORT";
    if (out->port == 0)
        out->port = 80;
    return NULL;
}

int proxy_choose(const json_t *upstream, bool plain_http, const struct host_name *host,
                 uint16_t port, struct proxy *out, const char **why)
{
    const char *url = json_text_at(upstream, plain_http ? "http_proxy" : "https_proxy", "");
    if (!*url || no_proxy_covers(json_text_at(upstream, "no_proxy", ""), host, port))
        return 0;
    *why = read_url(url, out);
    return *why ? -1 : 1;
}

void proxy_ask_for_tunnel(struct buf *out, const struct proxy *proxy, const struct host_name *host,
                          uint16_t port)
{
    buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", host_format(host, port).text,
               host_format(host, port).text);
    if (*proxy->authorization)
        buf_printf(out, "Proxy-Authorization: %s\r\n", proxy->authorization);
    buf_printf(out, "\r\n");
}

int proxy_answer_status(struct slice answer)
{
    if (!slice_ends_with(answer, "\n\r\n") && !slice_ends_with(answer, "\n\n"))
        return 0;
    struct slice digits;
    uint64_t status;
    if (!(slice_skip_nocase(&answer, "HTTP/1.1 ") || slice_skip_nocase(&answer, "HTTP/1.0 ")) ||
        !slice_take(&answer, 3, &digits) || !slice_to_u64(digits, &status) || status < 100)
        return -1;
    return (int)status;
}
