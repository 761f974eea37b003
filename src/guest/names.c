#include "guest/names.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/entrance.h"
#include "wire/door.h"
#include "wire/msg.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <linux/netfilter_ipv4.h>

enum {
    MAX_NAMES = 4096,
    MAX_LISTENERS = 1024,
    MAX_PORTS = 64, /* of one name */
    FIRST_HOST = 2,
    LAST_HOST = 0xfffe,
    LOOPBACK_RANGE = 0x7f130000, /* 127.19.0.0/16 */
};

struct name {
    uint32_t address;
    struct entrance_group listeners;
    TAILQ_ENTRY(name) link;
    char text[];
};

/* The most recently used first. */
static TAILQ_HEAD(name_list, name) names = TAILQ_HEAD_INITIALIZER(names);
static size_t name_count, listener_count;
static bool redirects;

static struct name *touch(struct name *name)
{
    if (name) {
        TAILQ_REMOVE(&names, name, link);
        TAILQ_INSERT_HEAD(&names, name, link);
    }
    return name;
}

static struct name *find_address(uint32_t address)
{
    struct name *name = TAILQ_FIRST(&names);
    while (name && name->address != address)
        name = TAILQ_NEXT(name, link);
    return name;
}

static struct name *find_text(const char *text)
{
    struct name *name = TAILQ_FIRST(&names);
    while (name && strcasecmp(name->text, text) != 0)
        name = TAILQ_NEXT(name, link);
    return name;
}

static uint32_t unused_address(void)
{
    static uint32_t host = LAST_HOST;
    uint32_t range = redirects ? DOOR_BOX_ADDRESS & IN_CLASSB_NET : LOOPBACK_RANGE;
    do
        host = host == LAST_HOST ? FIRST_HOST : host + 1;
    while (find_address(range | host));
    return range | host;
}

static struct name *add(const char *text)
{
    struct name *name = mem_zalloc(sizeof *name + strlen(text) + 1);
    for (size_t i = 0; text[i]; i++)
        name->text[i] = (char)tolower((unsigned char)text[i]);
    name->address = unused_address();
    TAILQ_INSERT_HEAD(&names, name, link);
    name_count++;
    return name;
}

static void forget_oldest(void)
{
    struct name *name = TAILQ_LAST(&names, name_list);
    listener_count -= entrance_group_close(&name->listeners);
    TAILQ_REMOVE(&names, name, link);
    name_count--;
    free(name);
}

/* A port that is no longer granted keeps its listener, so that the gate can say why it refuses. */
static void listen_on_ports(struct name *name, struct slice answer)
{
    struct slice field;
    for (int i = 0; i < MAX_PORTS && msg_next(&answer, DF_PORT, &field); i++) {
        uint64_t port = 0;
        slice_take_uint(&field, sizeof port, &port);
        union endpoint at = endpoint_v4(name->address, (uint16_t)port);
        if (port && !entrance_at(&at) && entrance_open(&name->listeners, &at, name->text))
            listener_count++;
    }
}

uint32_t names_grant(const char *text, struct slice answer)
{
    struct name *name = touch(find_text(text));
    if (!name)
        name = add(text);
    if (!redirects)
        listen_on_ports(name, answer);
    uint32_t address = redirects || !LIST_EMPTY(&name->listeners) ? name->address : 0;
    while (name_count > MAX_NAMES || listener_count > MAX_LISTENERS)
        forget_oldest();
    return address;
}

const char *names_at(uint32_t address)
{
    const struct name *name = touch(find_address(address));
    return name ? name->text : NULL;
}

static const char *find_destination(int fd, union endpoint *target)
{
    static char dotted[INET_ADDRSTRLEN];
    /* A program that calls our own port was going nowhere else. */
    if (getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, target, &(socklen_t){sizeof target->v4}) < 0 ||
        endpoint_address(target) == INADDR_LOOPBACK)
        return NULL;
    const char *name = names_at(endpoint_address(target));
    return name ? name : inet_ntop(AF_INET, &target->v4.sin_addr, dotted, sizeof dotted);
}

int names_init(void)
{
    AUTO_FD int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union endpoint at = endpoint_v4(DOOR_BOX_ADDRESS, 0);
    redirects = probe >= 0 && bind(probe, &at.any, endpoint_size(&at)) == 0;
    if (!redirects)
        return 0;
    static struct entrance_group redirected;
    at = endpoint_loopback(AF_INET, DOOR_REDIRECT_PORT);
    struct entrance *entrance = entrance_open(&redirected, &at, "");
    if (!entrance)
        return -1;
    entrance->find = find_destination;
    return 0;
}
