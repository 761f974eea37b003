#include "wire/no_proxy.h"

#include <string.h>

static bool is_in_range(const struct address *address, struct slice first, struct slice length)
{
    struct address network;
    uint64_t bits;
    if (!address_parse(first, &network) || network.family != address->family ||
        !slice_to_u64(length, &bits) || bits > (network.family == ADDRESS_V4 ? 32 : 128))
        return false;
    for (size_t i = 0; i < bits; i++)
        if ((address->bytes[i / 8] ^ network.bytes[i / 8]) & 0x80 >> i % 8)
            return false;
    return true;
}

static bool entry_covers(struct slice entry, const struct host_name *host, uint16_t port)
{
    struct slice length = entry, first;
    struct address address;
    if (slice_equals(entry, "*"))
        return true;
    if (slice_split(&length, '/', &first))
        return is_in_range(&host->address, first, length);
    if (address_parse(entry, &address))
        return address_equals(&address, &host->address);
    struct slice rest = entry, label;
    if (slice_split(&rest, '.', &label) && (!label.len || slice_equals(label, "*")))
        entry = rest;
    struct host_name domain;
    uint16_t only_port;
    return host_parse_with_port(entry, &domain, &only_port, &(struct err){0}) == 0 &&
           (only_port == 0 || only_port == port) &&
           (host_equals(host, &domain) || host_is_beneath(host, &domain));
}

bool no_proxy_covers(const char *list, const struct host_name *host, uint16_t port)
{
    static const char separators[] = ", \t";
    if (host_classify(host) == ADDRESS_LOOPBACK)
        return true;
    for (size_t len; *(list += strspn(list, separators)); list += len) {
        len = strcspn(list, separators);
        if (entry_covers(slice_of(list, len), host, port))
            return true;
    }
    return false;
}
