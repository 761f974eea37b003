/* no_proxy.h: which hosts are reached without the caller's proxy. */
#pragma once

#include "wire/host.h"

/* `list` is as in the variable NO_PROXY. Loopback is always covered. */
bool no_proxy_covers(const char *list, const struct host_name *host, uint16_t port);
