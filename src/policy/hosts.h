/* hosts.h: the hosts that a rule or a secret is about: one, all beneath a domain, or @public. */
#pragma once

#include "wire/host.h"

#define HOSTS_PUBLIC_TEXT "@public"

struct hosts {
    enum { HOSTS_PUBLIC, HOSTS_BENEATH, HOSTS_ONE } kind;
    struct host_name name;
};

struct hosts_text {
    char text[sizeof "*." + sizeof(struct host_text)];
};

/* With an optional :PORT; *port is 0 without one. Refuses what cannot be granted. */
int hosts_parse(struct slice text, struct hosts *out, uint16_t *port, struct err *e);
/* With no port if it is 0. */
struct hosts_text hosts_format(const struct hosts *hosts, uint16_t port);
bool hosts_contain(const struct hosts *outer, const struct hosts *inner);
/* Of two that contain the same host, the narrower has the higher rank. */
int hosts_rank(const struct hosts *hosts);
/* Whether it is an address, or localhost, that only `private: true` can grant. */
bool hosts_are_private(const struct hosts *hosts);

static inline struct hosts hosts_one(const struct host_name *host)
{
    return (struct hosts){HOSTS_ONE, *host};
}
