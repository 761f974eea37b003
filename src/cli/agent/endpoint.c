#include "cli/agent/endpoint.h"

#include <ctype.h>
#include <string.h>

static bool is_plain(struct slice path)
{
    for (size_t i = 0; i < path.len; i++)
        if (!isalnum(path.ptr[i]) && !strchr("._-~+%/:@=", path.ptr[i]))
            return false;
    return true;
}

int endpoint_parse(const char *url, const char *origin, struct endpoint *out, struct err *e)
{
    struct slice rest = slice_str(url), authority;
    while (rest.len && rest.ptr[rest.len - 1] == '/')
        rest.len--;
    bool fits = slice_to_str(rest, out->url, sizeof out->url);
    out->has_tls = slice_skip(&rest, "https://");
    bool is_web = out->has_tls || slice_skip(&rest, "http://");
    slice_split(&rest, '/', &authority);
    if (!fits || !is_web || !is_plain(rest) ||
        host_parse_with_port(authority, &out->host, &out->port, e) < 0) {
        err_set(e, &ERR_INVALID, "%s is not a plain https URL", origin);
        return err_remedy(e,
                          "Write https://HOST[:PORT][/PATH] in at most %d bytes, with no "
                          "password and no query.",
                          ENDPOINT_MAX_URL);
    }
    if (!out->port)
        out->port = out->has_tls ? 443 : 80;
    if (out->has_tls || host_classify(&out->host) == ADDRESS_LOOPBACK)
        return 0;
    err_set(e, &ERR_INVALID, "%s would send the key to %s without TLS", origin, out->host.text);
    return err_remedy(e, "Use https, or a server on localhost.");
}
