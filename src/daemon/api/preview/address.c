#include "daemon/api/preview/preview.h"

#include <stdio.h>
#include <string.h>

bool preview_read_address(const struct exchange *x, struct preview_address *out)
{
    const struct port *listener = x->peer->port;
    struct host_name host;
    uint16_t unused;
    if (!listener || !*listener->domain ||
        host_parse_with_port(exchange_header(x, "Host"), &host, &unused, &(struct err){0}) < 0)
        return false;
    struct slice rest = slice_str(host.text), port, box, token = slice_str("");
    uint64_t number;
    if (!slice_split(&rest, '-', &port) || !slice_split(&rest, '.', &box) ||
        !slice_to_u64(port, &number) || number == 0 || number > UINT16_MAX)
        return false;
    if (!slice_equals(rest, listener->domain))
        slice_split(&rest, '.', &token);
    out->port = (uint16_t)number;
    return slice_equals(rest, listener->domain) && slice_to_str(box, out->box, sizeof out->box) &&
           slice_to_str(token, out->token, sizeof out->token);
}

int preview_domain(const struct exchange *x, struct host_text *out, bool *is_secure, struct err *e)
{
    const struct port *listener = x->peer->port ? x->peer->port : ports_open_loopback(e);
    if (!listener)
        return -1;
    struct host_name host;
    uint16_t port = listener->number;
    if (x->peer->port && host_parse_with_port(exchange_header(x, "Host"), &host, &port, e) < 0)
        return -1;
    if (!*listener->domain) {
        err_set(e, &ERR_UNSUPPORTED, "this daemon has no domain for previews");
        return err_remedy(e,
                          "Use `hutch port --local`, or have the operator give --preview-domain.");
    }
    snprintf(out->text, sizeof out->text, port ? "%s:%u" : "%s", listener->domain, port);
    *is_secure = x->peer->port && port_is_secure(x);
    return 0;
}

struct preview_purpose preview_purpose_of(uint16_t port)
{
    struct preview_purpose out;
    snprintf(out.text, sizeof out.text, "port %u", port);
    return out;
}
