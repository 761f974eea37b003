/* address.h: IP addresses, and what kind of place each one is. */
#pragma once

#include "base/buf.h"

struct address {
    enum { ADDRESS_NONE, ADDRESS_V4, ADDRESS_V6 } family;
    uint8_t bytes[16]; /* in network order; IPv4 uses the first 4 and leaves the rest 0 */
};

enum address_kind {
    ADDRESS_PUBLIC,  /* the ranges kept for documentation count as public */
    ADDRESS_PRIVATE, /* also link-local, shared, reserved, and IPv4 mapped or carried in IPv6 */
    ADDRESS_LOOPBACK,
    ADDRESS_FORBIDDEN, /* cloud metadata in any spelling; unspecified, multicast and broadcast */
};

struct address_text {
    char text[46];
};

/* Four decimal parts with no leading zeros, or IPv6 with no brackets and no zone. */
bool address_parse(struct slice text, struct address *out);
struct address_text address_format(const struct address *address);
bool address_equals(const struct address *a, const struct address *b);
enum address_kind address_classify(const struct address *address);
/* The IPv4 address that a mapped one stands for, which is where a socket would go; any other as it
 * is. */
struct address address_unmapped(const struct address *address);
