/* endpoint.h: the addresses that a box has. Numbers are in host byte order. */
#pragma once

#include "wire/endpoint.h"

#include <stdbool.h>

static inline union endpoint endpoint_v4(uint32_t address, uint16_t port)
{
    union endpoint at = {0};
    at.v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
    return at;
}

static inline union endpoint endpoint_loopback(int family, uint16_t port)
{
    union endpoint v6 = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback}};
    return family == AF_INET6 ? v6 : endpoint_v4(INADDR_LOOPBACK, port);
}

/* The last four bytes, which tell apart all the addresses that a box uses. */
static inline uint32_t endpoint_address(const union endpoint *at)
{
    return ntohl(at->any.sa_family == AF_INET6 ? at->v6.sin6_addr.s6_addr32[3]
                                               : at->v4.sin_addr.s_addr);
}

static inline bool endpoint_equals(const union endpoint *a, const union endpoint *b)
{
    return a->any.sa_family == b->any.sa_family && endpoint_port(a) == endpoint_port(b) &&
           endpoint_address(a) == endpoint_address(b);
}
