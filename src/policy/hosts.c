#include "policy/hosts.h"

#include "wire/door.h"

#include <stdio.h>
#include <string.h>

static int refuse_wildcard(struct err *e)
{
    err_set(e, &ERR_INVALID, "a wildcard can only stand for whole labels at the start of a name");
    return err_remedy(e, "Write *.example.com, or @public for every public host.");
}

static int check_grantable(const struct host_name *host, struct err *e)
{
    if (host_classify(host) == ADDRESS_FORBIDDEN) {
        err_set(e, &ERR_INVALID, "%s cannot be granted", host->text);
        return err_remedy(e, "Cloud metadata, and addresses that are not one machine's, are never "
                             "reachable. Give the box the credential that it needs as a secret.");
    }
    if (strcmp(host->text, DOOR_SERVICE_HOST) == 0) {
        err_set(e, &ERR_INVALID, "%s is hutch's own service", host->text);
        return err_remedy(e, "Remove it: every box can reach that name.");
    }
    if (host->address.family == ADDRESS_V6) {
        err_set(e, &ERR_INVALID, "a box cannot dial the IPv6 address %s itself", host->text);
        return err_remedy(e, "Pin a name to it, as in 'service.example:443=[%s]:443'.", host->text);
    }
    return 0;
}

int hosts_parse(struct slice text, struct hosts *out, uint16_t *port, struct err *e)
{
    struct slice rest = text, start;
    slice_split(&rest, ':', &start);
    if (slice_equals(start, HOSTS_PUBLIC_TEXT)) {
        /* Without its '@' it is a name, so the port is read like any other. */
        if (host_parse_with_port(slice_of(text.ptr + 1, text.len - 1), &out->name, port, e) < 0)
            return -1;
        *out = (struct hosts){.kind = HOSTS_PUBLIC};
        return 0;
    }
    rest = text;
    bool beneath = slice_take(&rest, 2, &start) && slice_equals(start, "*.");
    if (!beneath)
        rest = text;
    if (rest.len > 0 && memchr(rest.ptr, '*', rest.len) && !memchr(rest.ptr, '/', rest.len))
        return refuse_wildcard(e);
    if (host_parse_with_port(rest, &out->name, port, e) < 0)
        return -1;
    out->kind = beneath ? HOSTS_BENEATH : HOSTS_ONE;
    if (beneath)
        return out->name.address.family == ADDRESS_NONE ? 0 : refuse_wildcard(e);
    return check_grantable(&out->name, e);
}

struct hosts_text hosts_format(const struct hosts *hosts, uint16_t port)
{
    static const char *const starts[] = {
        [HOSTS_PUBLIC] = HOSTS_PUBLIC_TEXT, [HOSTS_BENEATH] = "*.", [HOSTS_ONE] = ""};
    struct hosts_text out;
    snprintf(out.text, sizeof out.text, "%s%s", starts[hosts->kind],
             host_format(&hosts->name, port).text);
    return out;
}

bool hosts_contain(const struct hosts *outer, const struct hosts *inner)
{
    if (outer->kind == HOSTS_PUBLIC || inner->kind == HOSTS_PUBLIC)
        return outer->kind == HOSTS_PUBLIC;
    return (outer->kind == inner->kind && host_equals(&outer->name, &inner->name)) ||
           (outer->kind == HOSTS_BENEATH && host_is_beneath(&inner->name, &outer->name));
}

int hosts_rank(const struct hosts *hosts)
{
    return hosts->kind == HOSTS_ONE ? HOST_MAX + 1 : (int)strlen(hosts->name.text);
}

bool hosts_are_private(const struct hosts *hosts)
{
    return hosts->kind == HOSTS_ONE && host_classify(&hosts->name) != ADDRESS_PUBLIC;
}
