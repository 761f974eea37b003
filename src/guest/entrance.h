/* entrance.h: a listener of the guest's, whose connections go out through the door. When the door
 * is full, they wait in the kernel's backlog. */
#pragma once

#include "guest/endpoint.h"
#include "guest/loop.h"
#include "wire/dns.h"

/* For a redirected connection: where its program was going, and the host there. NULL refuses it. */
typedef const char *destination_finder(int fd, union endpoint *target);

struct entrance {
    union endpoint at;
    char host[DNS_MAX_NAME + 1]; /* the destination, on the same port, unless there is a finder */
    destination_finder *find;
    struct watch socket;
    struct timer pause;
    LIST_ENTRY(entrance) in_all;
    LIST_ENTRY(entrance) in_group;
};

LIST_HEAD(entrance_group, entrance);

/* Adds one to the group. NULL, with errno, if it cannot listen there. */
struct entrance *entrance_open(struct entrance_group *group, const union endpoint *at,
                               const char *host);
struct entrance *entrance_at(const union endpoint *at);
void entrance_move(struct entrance *entrance, struct entrance_group *group);
/* Returns how many it has closed. */
size_t entrance_group_close(struct entrance_group *group);
