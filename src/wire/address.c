#include "wire/address.h"

#include "base/mem.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    uint8_t prefix[16];
    unsigned bits;
    enum address_kind kind;
};

/* In both tables the first match counts, and the last row matches everything. */
static const struct range V4_RANGES[] = {
    {{169, 254, 169, 252}, 30, ADDRESS_FORBIDDEN}, /* most clouds' metadata, and GKE's */
    {{169, 254, 170, 2}, 32, ADDRESS_FORBIDDEN},   /* ECS task credentials */
    {{169, 254, 170, 23}, 32, ADDRESS_FORBIDDEN},  /* EKS pod identity */
    {{169, 254, 0, 23}, 32, ADDRESS_FORBIDDEN},    /* Tencent */
    {{169, 254, 42, 42}, 32, ADDRESS_FORBIDDEN},   /* Scaleway */
    {{100, 100, 100, 200}, 32, ADDRESS_FORBIDDEN}, /* Alibaba */
    {{168, 63, 129, 16}, 32, ADDRESS_FORBIDDEN},   /* Azure's host agent */
    {{192, 0, 0, 192}, 32, ADDRESS_FORBIDDEN},     /* Oracle */
    {{0}, 8, ADDRESS_FORBIDDEN},
    {{224}, 4, ADDRESS_FORBIDDEN},
    {{255, 255, 255, 255}, 32, ADDRESS_FORBIDDEN},
    {{127}, 8, ADDRESS_LOOPBACK},
    {{10}, 8, ADDRESS_PRIVATE},
    {{100, 64}, 10, ADDRESS_PRIVATE},
    {{169, 254}, 16, ADDRESS_PRIVATE},
    {{172, 16}, 12, ADDRESS_PRIVATE},
    {{192, 0, 0}, 24, ADDRESS_PRIVATE},
    {{192, 88, 99}, 24, ADDRESS_PRIVATE},
    {{192, 168}, 16, ADDRESS_PRIVATE},
    {{198, 18}, 15, ADDRESS_PRIVATE},
    {{240}, 4, ADDRESS_PRIVATE},
    {{0}, 0, ADDRESS_PUBLIC},
};

static const struct range V6_RANGES[] = {
    {{0xfd, 0x00, 0x0e, 0xc2}, 64, ADDRESS_FORBIDDEN},                        /* AWS */
    {{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128, ADDRESS_FORBIDDEN},    /* Google */
    {{0xfd, 0x00, 0x00, 0x42, [15] = 0x42}, 128, ADDRESS_FORBIDDEN},          /* Scaleway */
    {{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, [15] = 1}, 128, ADDRESS_FORBIDDEN}, /* Akamai */
    {{0xfd, 0, 0, 0xc1, [12] = 169, 254, 169, 254}, 128, ADDRESS_FORBIDDEN},  /* Oracle */
    {{0xfe, 0x80, [12] = 169, 254, 169, 254}, 128, ADDRESS_FORBIDDEN},        /* OpenStack */
    {{0}, 128, ADDRESS_FORBIDDEN},
    {{0xff}, 8, ADDRESS_FORBIDDEN},
    {{[15] = 1}, 128, ADDRESS_LOOPBACK},
    {{0x20, 0x01}, 23, ADDRESS_PRIVATE}, /* protocol assignments, Teredo among them */
    {{0x20}, 3, ADDRESS_PUBLIC},
    {{0}, 0, ADDRESS_PRIVATE},
};

/* Ways to carry an IPv4 address in an IPv6 one. */
static const struct carrier {
    uint8_t prefix[16];
    unsigned bits;
    uint8_t offsets[4], flip;
} CARRIERS[] = {
    {{[10] = 0xff, 0xff}, 96, {12, 13, 14, 15}, 0},   /* mapped */
    {{0}, 96, {12, 13, 14, 15}, 0},                   /* compatible */
    {{[8] = 0xff, 0xff}, 96, {12, 13, 14, 15}, 0},    /* translated */
    {{0, 0x64, 0xff, 0x9b}, 47, {12, 13, 14, 15}, 0}, /* NAT64, well known and local */
    {{0x20, 0x02}, 16, {2, 3, 4, 5}, 0},              /* 6to4 */
    {{0x20, 0x01, 0, 0}, 32, {12, 13, 14, 15}, 0xff}, /* Teredo */
};

bool address_parse(struct slice text, struct address *out)
{
    struct address_text copy;
    struct address address = {0};
    if (!slice_to_str(text, copy.text, sizeof copy.text))
        return false;
    address.family = strchr(copy.text, ':') ? ADDRESS_V6 : ADDRESS_V4;
    if (inet_pton(address.family == ADDRESS_V6 ? AF_INET6 : AF_INET, copy.text, address.bytes) != 1)
        return false;
    *out = address;
    return true;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out = {""};
    if (address->family != ADDRESS_NONE)
        inet_ntop(address->family == ADDRESS_V6 ? AF_INET6 : AF_INET, address->bytes, out.text,
                  sizeof out.text);
    return out;
}

bool address_equals(const struct address *a, const struct address *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static bool has_prefix(const uint8_t *bytes, const uint8_t *prefix, unsigned bits)
{
    size_t whole = bits / 8;
    return memcmp(bytes, prefix, whole) == 0 &&
           (bits % 8 == 0 || (bytes[whole] ^ prefix[whole]) >> (8 - bits % 8) == 0);
}

static enum address_kind kind_in(const struct range *range, const uint8_t *bytes)
{
    while (!has_prefix(bytes, range->prefix, range->bits))
        range++;
    return range->kind;
}

static struct address carried_by(const struct carrier *carrier, const struct address *address)
{
    struct address inner = {.family = ADDRESS_V4};
    for (size_t i = 0; i < ARRAY_LEN(carrier->offsets); i++)
        inner.bytes[i] = address->bytes[carrier->offsets[i]] ^ carrier->flip;
    return inner;
}

struct address address_unmapped(const struct address *address)
{
    const struct carrier *mapped = &CARRIERS[0];
    return address->family == ADDRESS_V6 && has_prefix(address->bytes, mapped->prefix, mapped->bits)
               ? carried_by(mapped, address)
               : *address;
}

enum address_kind address_classify(const struct address *address)
{
    if (address->family != ADDRESS_V6)
        return address->family == ADDRESS_V4 ? kind_in(V4_RANGES, address->bytes)
                                             : ADDRESS_FORBIDDEN;
    enum address_kind kind = kind_in(V6_RANGES, address->bytes);
    if (kind == ADDRESS_FORBIDDEN || kind == ADDRESS_LOOPBACK)
        return kind;
    for (size_t i = 0; i < ARRAY_LEN(CARRIERS); i++) {
        if (!has_prefix(address->bytes, CARRIERS[i].prefix, CARRIERS[i].bits))
            continue;
        struct address inner = carried_by(&CARRIERS[i], address);
        return kind_in(V4_RANGES, inner.bytes) == ADDRESS_FORBIDDEN ? ADDRESS_FORBIDDEN
                                                                    : ADDRESS_PRIVATE;
    }
    return kind;
}
