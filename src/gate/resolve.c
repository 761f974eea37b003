#include "gate/resolve.h"

#include "base/clock.h"
#include "base/mem.h"
#include "wire/endpoint.h"

#include <ares.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

enum {
    SERVER_TIMEOUT_MS = 1000, /* doubles with each try */
    SERVER_TRIES = 3,
    AAAA_GRACE_MS = 500, /* once A is in: some networks never answer AAAA */
    MAX_SOCKETS = 16,
};

struct answer {
    bool is_in;
    int status;
    struct address_list v4, v6;
};

struct server_socket {
    int fd;
    struct watch readable, writable;
};

struct resolver {
    struct task task, *owner;
    ares_channel channel;
    struct server_socket sockets[MAX_SOCKETS];
    struct answer a, aaaa;
    int64_t give_up_at;
    bool is_done;
};

static void add_address(struct address_list *list, struct address address)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_equals(&list->items[i], &address))
            return;
    if (list->count < RESOLVE_MAX_ADDRESSES)
        list->items[list->count++] = address;
}

static void note_answer(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    struct answer *answer = context;
    answer->is_in = true;
    answer->status = status;
    for (const struct ares_addrinfo_node *n = found ? found->nodes : NULL; n; n = n->ai_next)
        add_address(n->ai_family == AF_INET ? &answer->v4 : &answer->v6, endpoint_ip(n->ai_addr));
    if (found)
        ares_freeaddrinfo(found);
}

static struct server_socket *find_socket(struct resolver *r, int fd)
{
    for (size_t i = 0; i < MAX_SOCKETS; i++)
        if (r->sockets[i].fd == fd)
            return &r->sockets[i];
    return NULL;
}

static void note_socket(void *context, ares_socket_t fd, int wants_read, int wants_write)
{
    struct resolver *r = context;
    struct server_socket *s = find_socket(r, fd);
    if (!s && (s = find_socket(r, -1))) {
        s->fd = fd;
        watch_init(&s->readable, fd, EV_READ, &r->task);
        watch_init(&s->writable, fd, EV_WRITE, &r->task);
    }
    if (!s)
        return; /* that server will seem silent */
    watch_enable(&s->readable, wants_read);
    watch_enable(&s->writable, wants_write);
    if (!wants_read && !wants_write) {
        watch_drop(&s->readable);
        watch_drop(&s->writable);
        s->fd = -1;
    }
}

static void close_channel(struct resolver *r)
{
    if (r->channel)
        ares_destroy(r->channel);
    r->channel = NULL;
}

/* `sources` is "f" for the hosts file and "b" for the name servers. */
static void open_channel(struct resolver *r, const char *name, char *sources)
{
    static bool is_initialised;
    if (!is_initialised)
        is_initialised = ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS;
    /* What policy allowed is this name, not this name under a search domain. A single label
     * means nothing without one. */
    bool is_whole = strchr(name, '.');
    struct ares_options options = {
        .flags = is_whole ? ARES_FLAG_NOSEARCH : 0,
        .timeout = SERVER_TIMEOUT_MS,
        .tries = SERVER_TRIES,
        .lookups = sources,
        .sock_state_cb = note_socket,
        .sock_state_cb_data = r,
    };
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                ARES_OPT_SOCK_STATE_CB | (is_whole ? ARES_OPT_DOMAINS : 0);
    close_channel(r);
    if (ares_init_options(&r->channel, &options, given) != ARES_SUCCESS)
        r->channel = NULL;
}

static void ask(struct resolver *r, const char *name, int family, struct answer *answer)
{
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = family};
    *answer = (struct answer){.is_in = !r->channel, .status = ARES_ENOTINITIALIZED};
    if (r->channel)
        ares_getaddrinfo(r->channel, name, NULL, &hints, note_answer, answer);
}

static void serve_sockets(struct resolver *r)
{
    for (struct server_socket *s = r->sockets; s < r->sockets + MAX_SOCKETS; s++) {
        int readable = s->readable.ready ? s->fd : ARES_SOCKET_BAD;
        int writable = s->writable.ready ? s->fd : ARES_SOCKET_BAD;
        s->readable.ready = s->writable.ready = false;
        if (readable != ARES_SOCKET_BAD || writable != ARES_SOCKET_BAD)
            ares_process_fd(r->channel, readable, writable);
    }
    ares_process_fd(r->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD); /* its timeouts */
}

static void resolver_step(void *context)
{
    struct resolver *r = context;
    if (r->is_done)
        return;
    if (r->channel)
        serve_sockets(r);
    int64_t now = clock_steady_ms();
    if (r->a.v4.count && r->give_up_at > now + AAAA_GRACE_MS)
        r->give_up_at = now + AAAA_GRACE_MS;
    r->is_done = (r->a.is_in && r->aaaa.is_in) || now >= r->give_up_at;
    if (r->is_done) {
        close_channel(r);
        task_wake(r->owner);
        return;
    }
    int64_t left = r->give_up_at - now;
    struct timeval most = {left / 1000, left % 1000 * 1000}, storage;
    const struct timeval *wait = ares_timeout(r->channel, &most, &storage);
    task_wake_in(&r->task, wait->tv_sec * 1000 + wait->tv_usec / 1000 + 1);
}

static void look_up(struct resolver *r, const char *name)
{
    open_channel(r, name, "f");
    ask(r, name, AF_UNSPEC, &r->a);
    if (r->a.v4.count || r->a.v6.count)
        return;
    open_channel(r, name, "b");
    ask(r, name, AF_INET, &r->a);
    ask(r, name, AF_INET6, &r->aaaa);
}

struct resolver *resolver_start(const struct host_name *host, int64_t patience_ms,
                                struct task *owner)
{
    struct resolver *r = mem_zalloc(sizeof *r);
    r->owner = owner;
    r->give_up_at = clock_steady_ms() + patience_ms;
    r->a.is_in = r->aaaa.is_in = true;
    for (size_t i = 0; i < MAX_SOCKETS; i++)
        r->sockets[i].fd = -1;
    task_init(&r->task, resolver_step, r);
    if (host->address.family == ADDRESS_NONE)
        look_up(r, host->text);
    else
        add_address(host->address.family == ADDRESS_V4 ? &r->a.v4 : &r->a.v6, host->address);
    task_wake(&r->task);
    return r;
}

int resolver_result(const struct resolver *r, struct address_list *out, const char **why)
{
    if (!r->is_done)
        return 0;
    *out = (struct address_list){0};
    const struct address_list *lists[] = {&r->aaaa.v6, &r->a.v6, &r->a.v4};
    for (size_t n = 0; n < RESOLVE_MAX_ADDRESSES; n++)
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            if (n < lists[i]->count)
                add_address(out, lists[i]->items[n]);
    bool is_unknown =
        r->a.status == ARES_ENOTFOUND || r->a.status == ARES_ENODATA || r->a.status == ARES_SUCCESS;
    *why = is_unknown ? "it has no address" : "no name server answered";
    return out->count ? 1 : -1;
}

void resolver_free(struct resolver **resolver)
{
    if (!*resolver)
        return;
    close_channel(*resolver);
    task_drop(&(*resolver)->task);
    mem_drop(resolver);
}
