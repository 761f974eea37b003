#include "guest/forwards.h"

#include "guest/entrance.h"
#include "wire/door.h"
#include "wire/msg.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static struct entrance_group current;

static struct entrance *find_in(struct entrance_group *group, const union endpoint *at)
{
    struct entrance *entrance = LIST_FIRST(group);
    while (entrance && !endpoint_equals(&entrance->at, at))
        entrance = LIST_NEXT(entrance, in_group);
    return entrance;
}

/* A listener that stays is never closed, so that it misses no connection. */
static int listen_at(union endpoint at, const char host[DNS_MAX_NAME + 1],
                     struct entrance_group *earlier)
{
    if (find_in(&current, &at))
        return 0;
    struct entrance *kept = find_in(earlier, &at);
    if (!kept)
        return entrance_open(&current, &at, host) ? 0 : -1;
    memcpy(kept->host, host, sizeof kept->host);
    entrance_move(kept, &current);
    return 0;
}

static int listen_for(const char host[DNS_MAX_NAME + 1], uint16_t port,
                      struct entrance_group *earlier)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return listen_at(endpoint_v4(ntohl(v4.s_addr), port), host, earlier);
    if (strchr(host, ':'))
        return listen_at(endpoint_loopback(AF_INET6, port), host, earlier);
    /* Some programs try only the first address of localhost, and some kernels have no IPv6. */
    listen_at(endpoint_loopback(AF_INET6, port), host, earlier);
    return listen_at(endpoint_loopback(AF_INET, port), host, earlier);
}

static int add(struct slice forward, struct entrance_group *earlier, struct err *e)
{
    char host[DNS_MAX_NAME + 1] = "";
    uint64_t port = msg_get_u64(forward, DF_PORT, 0);
    if (!msg_get_str(forward, DF_HOST, host, sizeof host) || port == 0 || port > UINT16_MAX)
        return err_set(e, &ERR_INVALID, "a forward needs a host and a port");
    if (listen_for(host, (uint16_t)port, earlier) == 0)
        return 0;
    bool is_taken = errno == EADDRINUSE;
    err_set(e, is_taken ? &ERR_CONFLICT : &ERR_IO, "cannot listen on %s:%u in the box: %m", host,
            (unsigned)port);
    return is_taken ? err_remedy(e, "End the program in the box that has this port, and allow it "
                                    "again.")
                    : -1;
}

int forwards_replace(struct slice request, struct err *e)
{
    struct entrance_group earlier = {0};
    while (!LIST_EMPTY(&current))
        entrance_move(LIST_FIRST(&current), &earlier);
    int status = 0;
    for (struct slice forward; msg_next(&request, DF_FORWARD, &forward);)
        if (add(forward, &earlier, e) < 0)
            status = -1;
    entrance_group_close(&earlier);
    return status;
}
