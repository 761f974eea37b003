#include "wire/endpoint.h"

#include <string.h>

union endpoint endpoint_of(const struct address *address, uint16_t port)
{
    union endpoint at = {0};
    if (address->family == ADDRESS_V4) {
        at.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&at.v4.sin_addr, address->bytes, sizeof at.v4.sin_addr);
    } else {
        at.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        memcpy(&at.v6.sin6_addr, address->bytes, sizeof at.v6.sin6_addr);
    }
    return at;
}

struct address endpoint_ip(const struct sockaddr *given)
{
    struct address address = {0};
    if (given && given->sa_family == AF_INET) {
        address.family = ADDRESS_V4;
        memcpy(address.bytes, &((const struct sockaddr_in *)given)->sin_addr, 4);
    } else if (given && given->sa_family == AF_INET6) {
        address.family = ADDRESS_V6;
        memcpy(address.bytes, &((const struct sockaddr_in6 *)given)->sin6_addr, 16);
    }
    return address;
}

socklen_t endpoint_size(const union endpoint *at)
{
    return at->any.sa_family == AF_INET6 ? sizeof at->v6 : sizeof at->v4;
}

uint16_t endpoint_port(const union endpoint *at)
{
    return ntohs(at->any.sa_family == AF_INET6 ? at->v6.sin6_port : at->v4.sin_port);
}
