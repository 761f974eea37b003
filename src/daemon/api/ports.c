#include "daemon/api/ports.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "daemon/api/transport.h"
#include "daemon/store/access.h"
#include "wire/endpoint.h"
#include "wire/listen.h"
#include "json/list.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

struct bell ports_added;
static struct port ports[LISTEN_MAX + 1];
static size_t port_count;

static int read_address(struct port *port, struct err *e)
{
    union endpoint at = {0};
    if (getsockname(port->fd, &at.any, &(socklen_t){sizeof at}) < 0)
        return err_sys(e, "look at a listener");
    port->bound.address = endpoint_ip(&at.any);
    snprintf(port->bound.text, sizeof port->bound.text, "%s",
             address_format(&port->bound.address).text);
    port->number = endpoint_port(&at);
    return 0;
}

/* Takes fd. */
static const struct port *add(int fd, struct slice settings, struct err *e)
{
    struct port *port = &ports[port_count];
    *port = (struct port){.fd = fd, .hosts = json_array()};
    AUTO_FREE char *chain = slice_dup(msg_get(settings, LISTEN_CHAIN));
    AUTO_FREE char *key = slice_dup(msg_get(settings, LISTEN_KEY));
    if (read_address(port, e) < 0 ||
        (msg_has(settings, LISTEN_CHAIN) &&
         !(port->tls = transport_prepare_tls(chain ? chain : "", key ? key : "", e))))
        return NULL;
    for (struct slice rest = settings, host; msg_next(&rest, LISTEN_HOST, &host);)
        json_array_append_new(port->hosts, json_lossy(host));
    bool is_loopback = address_classify(&port->bound.address) == ADDRESS_LOOPBACK;
    if (!is_loopback && !port->tls) {
        err_set(e, &ERR_INVALID, "a listener that is not on loopback needs TLS");
        return NULL;
    }
    port->is_local = is_loopback && !json_array_size(port->hosts);
    if (!msg_get_str(settings, LISTEN_DOMAIN, port->domain, sizeof port->domain))
        snprintf(port->domain, sizeof port->domain, "%s",
                 port->is_local && !port->tls ? "localhost" : "");
    fd_set_nonblocking(fd);
    port_count++;
    gate_shun_port(port->number);
    bell_ring(&ports_added);
    log_line("listening on %s", port_origin(port).text);
    return port;
}

static int bequest = -1;

int ports_bequeath(void)
{
    return fd_take(&bequest);
}

int ports_inherit(int fd, struct err *e)
{
    AUTO_BUF struct buf message = {.max = LISTEN_MAX_MESSAGE};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "keep the listeners");
    AUTO_FD int copies = pair[0];
    bequest = pair[1];
    while (port_count < LISTEN_MAX) {
        AUTO_FDS struct packet_fds fds = {0};
        if (packet_receive(fd, &message, &fds) <= 0 || fds.count != 1)
            break;
        if (packet_send(copies, buf_slice(&message), &fds) < 0)
            return err_sys(e, "keep a listener");
        bool is_added = add(fd_take(&fds.fd[0]), buf_slice(&message), e);
        explicit_bzero(message.data, message.len);
        if (!is_added)
            return -1;
    }
    return 0;
}

static int listen_on_loopback(uint16_t number)
{
    const struct sockaddr_in at = {AF_INET, htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&at, sizeof at) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

const struct port *ports_open_loopback(struct err *e)
{
    for (size_t i = 0; i < port_count; i++)
        if (ports[i].is_local && !ports[i].tls && strcmp(ports[i].domain, "localhost") == 0)
            return &ports[i];
    int fd = listen_on_loopback(store_get_loopback_port());
    fd = fd < 0 ? listen_on_loopback(0) : fd;
    if (fd < 0) {
        err_sys(e, "listen on 127.0.0.1");
        return NULL;
    }
    const struct port *port = add(fd, slice_str(""), e);
    if (port)
        store_put_loopback_port(port->number);
    return port;
}

void ports_reopen(void)
{
    bool is_wanted = !LIST_EMPTY(&live_boxes);
    for (const struct key *key = NULL; (key = key_next(key));)
        is_wanted = is_wanted || key->is_local;
    struct err e;
    if (!is_wanted || !store_get_loopback_port())
        return;
    int fd = listen_on_loopback(store_get_loopback_port());
    if (fd < 0)
        log_line("cannot listen on port %u again: %m", store_get_loopback_port());
    else if (!add(fd, slice_str(""), &e))
        log_line("%s", e.cause);
}

const struct port *ports_at(size_t index)
{
    return index < port_count ? &ports[index] : NULL;
}

bool ports_are_in_use(void)
{
    return port_count > 0 && key_next(NULL);
}

/* The port plays no part: a tunnel or a proxy may have changed it. */
bool port_answers_to(const struct port *port, struct slice host)
{
    struct host_name name;
    uint16_t number;
    if (host_parse_with_port(host, &name, &number, &(struct err){0}) < 0)
        return false;
    bool is_address = name.address.family != ADDRESS_NONE;
    bool is_this_machine = is_address ? address_classify(&name.address) == ADDRESS_LOOPBACK
                                      : strcmp(name.text, "localhost") == 0;
    return list_has_text(port->hosts, name.text) || is_this_machine ||
           (port->tls && transport_certifies(port->tls, name.text, is_address));
}

bool port_is_origin(struct slice origin, struct slice host)
{
    return (slice_skip(&origin, "http://") || slice_skip(&origin, "https://")) &&
           origin.len == host.len &&
           strncasecmp((const char *)origin.ptr, (const char *)host.ptr, host.len) == 0;
}

struct origin port_origin(const struct port *port)
{
    struct origin out;
    snprintf(out.text, sizeof out.text, "%s://%s", port->tls ? "https" : "http",
             host_format(&port->bound, port->number).text);
    return out;
}

bool port_is_secure(const struct exchange *x)
{
    const struct port *port = x->peer->port;
    return port->tls ||
           (!port->is_local && slice_equals(exchange_header(x, "X-Forwarded-Proto"), "https"));
}

struct origin port_origin_of(const struct exchange *x)
{
    struct origin out;
    struct slice host = exchange_header(x, "Host");
    snprintf(out.text, sizeof out.text, "%s://%.*s", port_is_secure(x) ? "https" : "http",
             (int)host.len, (const char *)host.ptr);
    return out;
}
