#include "wire/host.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LABEL_MAX = 63, QUOTED_MAX = 100 };

static const char *const METADATA_NAMES[] = {
    "metadata",
    "metadata.goog",
    "metadata.google.internal",
    "metadata.packet.net",
    "metadata.platformequinix.com",
    "metadata.tencentyun.com",
    "api.metadata.cloud.ibm.com",
    "instance-data",
    "instance-data.ec2.internal",
};

static int refuse(struct slice text, const char *problem, const char *fix, struct err *e)
{
    err_set(e, &ERR_INVALID, "'%.*s' %s", (int)min_u64(text.len, QUOTED_MAX),
            text.len ? (const char *)text.ptr : "", problem);
    return err_remedy(e, "%s", fix);
}

/* A URL may hold a password or a token, so only its host is quoted, and only where that is sure. */
static int refuse_url(struct slice text, struct err *e)
{
    struct slice part;
    if (slice_contains(text, "://")) {
        slice_split(&text, '/', &part);
        slice_split(&text, '/', &part);
    }
    struct slice authority, rest = text;
    slice_split(&rest, '/', &authority);
    while (slice_contains(authority, "@"))
        slice_split(&authority, '@', &part);
    size_t len = 0;
    while (len < min_u64(authority.len, QUOTED_MAX) && authority.ptr[len] &&
           (isalnum(authority.ptr[len]) || strchr("*._-:[]", authority.ptr[len])))
        len++;
    bool is_sure = len > 0 && !slice_contains(rest, "@") &&
                   !(slice_contains(text, "?") && slice_contains(text, "@"));
    part = is_sure ? slice_of(authority.ptr, len) : slice_str("HOST or HOST:PORT");
    err_set(e, &ERR_INVALID, "this is a URL, or part of one, and not a host");
    return err_remedy(e, "Write the host alone, with no scheme, user or path: %.*s", (int)part.len,
                      (const char *)part.ptr);
}

static bool looks_like_url(struct slice text)
{
    return slice_contains(text, "/") || slice_contains(text, "@") || slice_contains(text, "?");
}

static int from_address(const struct address *address, struct host_name *out)
{
    *out = (struct host_name){.address = *address};
    snprintf(out->text, sizeof out->text, "%s", address_format(address).text);
    return 0;
}

static int parse_bracketed(struct slice text, struct host_name *out, struct err *e)
{
    struct address address;
    if (text.len > 2 && text.ptr[text.len - 1] == ']' &&
        address_parse(slice_of(text.ptr + 1, text.len - 2), &address) &&
        address.family == ADDRESS_V6)
        return from_address(&address, out);
    return refuse(text, "is not an IPv6 address", "Write one such as [2001:db8::1], with no zone.",
                  e);
}

static int check_characters(struct slice text, struct err *e)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (c >= 0x80)
            return refuse(text, "is not ASCII",
                          "Write an international name in its xn-- form, as `idn2` prints it.", e);
        if (c == ':')
            return refuse(text, "has a ':' where a host cannot",
                          "Write HOST or HOST:PORT, and put an IPv6 address in brackets.", e);
        if (!isalnum(c) && c != '.' && c != '-' && c != '_')
            return refuse(text, "is not a host name",
                          "Write one name, of letters, digits, '-', '_' and dots.", e);
    }
    return 0;
}

/* Resolvers read a name that ends in such a label as an address: 127.1, 0x7f.1, 2130706433. */
static bool is_number(const char *label)
{
    if (text_starts_with(label, "0x"))
        return !label[2 + strspn(label + 2, "0123456789abcdef")];
    return !label[strspn(label, "0123456789")];
}

static bool labels_are_sound(struct slice name)
{
    for (bool more = true; more;) {
        struct slice label;
        more = slice_split(&name, '.', &label);
        if (label.len == 0 || label.len > LABEL_MAX || label.ptr[0] == '-')
            return false;
    }
    return true;
}

int host_parse(struct slice text, struct host_name *out, struct err *e)
{
    if (text.len == 0)
        return refuse(text, "is an empty host", "Write a name such as api.example.com.", e);
    if (looks_like_url(text))
        return refuse_url(text, e);
    if (text.ptr[0] == '[')
        return parse_bracketed(text, out, e);
    if (check_characters(text, e) < 0)
        return -1;
    struct slice name = slice_of(text.ptr, text.len - (text.ptr[text.len - 1] == '.'));
    if (name.len > HOST_MAX || !labels_are_sound(name))
        return refuse(text, "is not a host name",
                      "A name has at most 253 characters. Each part between dots has 1 to 63, and "
                      "does not start with '-'.",
                      e);
    struct host_name host = {0};
    for (size_t i = 0; i < name.len; i++)
        host.text[i] = (char)tolower(name.ptr[i]);
    const char *dot = strrchr(host.text, '.');
    if (is_number(dot ? dot + 1 : host.text) && !address_parse(name, &host.address))
        return refuse(text, "is not an address in its usual spelling",
                      "Write four decimal numbers with no leading zeros, such as 192.0.2.1.", e);
    *out = host;
    return 0;
}

int host_parse_with_port(struct slice text, struct host_name *out, uint16_t *port, struct err *e)
{
    if (looks_like_url(text))
        return refuse_url(text, e);
    const uint8_t *colon = text.len ? memrchr(text.ptr, ':', text.len) : NULL;
    struct slice host = text;
    uint64_t number = 0;
    if (colon && text.ptr[text.len - 1] != ']') {
        struct slice before = slice_of(text.ptr, (size_t)(colon - text.ptr));
        struct slice digits = slice_of(colon + 1, text.len - before.len - 1);
        if (slice_contains(before, ":") && text.ptr[0] != '[')
            return host_parse(text, out, e);
        if (!slice_to_u64(digits, &number) || digits.ptr[0] == '0' || number > UINT16_MAX)
            return refuse(text, "has no valid port", "Write a port from 1 to 65535.", e);
        host = before;
    }
    if (host_parse(host, out, e) < 0)
        return -1;
    *port = (uint16_t)number;
    return 0;
}

bool host_equals(const struct host_name *a, const struct host_name *b)
{
    return strcmp(a->text, b->text) == 0;
}

bool host_is_beneath(const struct host_name *host, const struct host_name *domain)
{
    size_t len = strlen(host->text), domain_len = strlen(domain->text);
    return host->address.family == ADDRESS_NONE && len > domain_len + 1 &&
           host->text[len - domain_len - 1] == '.' &&
           strcmp(host->text + len - domain_len, domain->text) == 0;
}

enum address_kind host_classify(const struct host_name *host)
{
    if (host->address.family != ADDRESS_NONE)
        return address_classify(&host->address);
    for (size_t i = 0; i < ARRAY_LEN(METADATA_NAMES); i++)
        if (strcmp(host->text, METADATA_NAMES[i]) == 0)
            return ADDRESS_FORBIDDEN;
    return strcmp(host->text, "localhost") == 0 ? ADDRESS_LOOPBACK : ADDRESS_PUBLIC;
}

struct host_text host_format(const struct host_name *host, uint16_t port)
{
    struct host_text out;
    int len = snprintf(out.text, sizeof out.text,
                       host->address.family == ADDRESS_V6 ? "[%s]" : "%s", host->text);
    if (port)
        snprintf(out.text + len, sizeof out.text - (size_t)len, ":%u", port);
    return out;
}
