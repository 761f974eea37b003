#include "policy/pin.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

int pin_refuse(const char *cause, struct err *e)
{
    err_set(e, &ERR_INVALID, "%s", cause);
    return err_remedy(e,
                      "Write HOST:PORT=ADDRESS:PORT or HOST:PORT=box:NAME:PORT; in a mapping, what "
                      "follows '=' is `to`.");
}

static int parse_link(const char *text, struct pin *out, struct err *e)
{
    struct slice rest = slice_str(text), name;
    uint64_t port = 0;
    bool valid = slice_split(&rest, ':', &name) && slice_to_str(name, out->box, sizeof out->box) &&
                 isalnum((unsigned char)text[0]) && slice_to_u64(rest, &port) &&
                 rest.ptr[0] != '0' && port <= UINT16_MAX;
    for (size_t i = 0; valid && i < name.len; i++)
        valid = isalnum(name.ptr[i]) || strchr("_.-", name.ptr[i]);
    out->port = (uint16_t)port;
    return valid ? 0 : pin_refuse("a link needs a box's name or id, and a port", e);
}

int pin_parse(const char *text, struct pin *out, struct err *e)
{
    *out = (struct pin){0};
    if (text_starts_with(text, "box:"))
        return parse_link(text + 4, out, e);
    struct host_name host;
    if (host_parse_with_port(slice_str(text), &host, &out->port, e) < 0)
        return -1;
    if (host_classify(&host) == ADDRESS_FORBIDDEN) {
        err_set(e, &ERR_INVALID, "%s cannot be granted, even by a pin", host.text);
        return err_remedy(e, "Pin the name to one machine's address; this one is 127.0.0.1. Cloud "
                             "metadata is never reachable.");
    }
    if (host_classify(&host) == ADDRESS_LOOPBACK && host.address.family == ADDRESS_NONE)
        address_parse(slice_str("127.0.0.1"), &host.address);
    if (host.address.family == ADDRESS_NONE || !out->port)
        return pin_refuse("a pin needs an IP address and a port", e);
    out->address = address_unmapped(&host.address);
    return 0;
}

json_t *pin_text(const struct pin *pin)
{
    if (pin->box[0])
        return json_sprintf("box:%s:%u", pin->box, pin->port);
    return json_sprintf(pin->address.family == ADDRESS_V6 ? "[%s]:%u" : "%s:%u",
                        address_format(&pin->address).text, pin->port);
}
