/* host.h: the one parser of host names. Policy, resolver, TLS and log all use what it returns. */
#pragma once

#include "base/err.h"
#include "wire/address.h"

enum { HOST_MAX = 253 };

struct host_name {
    /* Lowercase ASCII with no trailing dot or brackets: two hosts are the same if this is. It holds
     * only letters, digits and "._-:", so it is safe in a header, a command and a terminal. */
    char text[HOST_MAX + 1];
    struct address address; /* if it is an address; otherwise ADDRESS_NONE */
};

/* A name, a dotted IPv4 address or a bracketed IPv6 one. Refuses NUL, what is not ASCII, and other
 * numeric spellings, with ERR_INVALID and the fix. */
int host_parse(struct slice text, struct host_name *out, struct err *e);
/* HOST or HOST:PORT. *port is 0 if there is none. */
int host_parse_with_port(struct slice text, struct host_name *out, uint16_t *port, struct err *e);
bool host_equals(const struct host_name *a, const struct host_name *b);
/* Whether host is one or more whole labels beneath domain. An address is beneath nothing. */
bool host_is_beneath(const struct host_name *host, const struct host_name *domain);
/* Of an address, its kind. Of a name, what is known without resolving it: localhost is loopback,
 * a cloud's name for its metadata service is forbidden, and the rest count as public. */
enum address_kind host_classify(const struct host_name *host);

struct host_text {
    char text[HOST_MAX + sizeof "[]:65535"];
};
/* What host_parse_with_port() reads back: IPv6 in brackets, and no port if it is 0. */
struct host_text host_format(const struct host_name *host, uint16_t port);
