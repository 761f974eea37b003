/* resolve.h: a name's addresses, from /etc/hosts or else from the name servers. Nothing is cached,
 * and the settings are read anew each time, so a machine may change networks. */
#pragma once

#include "loop/loop.h"
#include "wire/host.h"

enum { RESOLVE_MAX_ADDRESSES = 8 };

struct address_list {
    size_t count;
    struct address items[RESOLVE_MAX_ADDRESSES];
};

struct resolver;

/* An address resolves to itself. It gives up by itself after `patience_ms`. */
struct resolver *resolver_start(const struct host_name *host, int64_t patience_ms,
                                struct task *owner);
/* 0 until it is known; 1 with addresses, the families taking turns; -1 with a fixed text. */
int resolver_result(const struct resolver *resolver, struct address_list *out, const char **why);
/* Clears the pointer. Accepts NULL. */
void resolver_free(struct resolver **resolver);
