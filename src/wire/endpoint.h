/* endpoint.h: socket addresses of either family. Numbers are in host byte order. */
#pragma once

#include "wire/address.h"

#include <netinet/in.h>

union endpoint {
    struct sockaddr_in6 v6; /* first, so that an initialiser clears all of it */
    struct sockaddr_in v4;
    struct sockaddr any;
};

union endpoint endpoint_of(const struct address *address, uint16_t port);
/* ADDRESS_NONE for NULL, and for any other family. */
struct address endpoint_ip(const struct sockaddr *given);
socklen_t endpoint_size(const union endpoint *at);
uint16_t endpoint_port(const union endpoint *at);
