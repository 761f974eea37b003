#include "cli/access/listen.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "cli/input.h"
#include "wire/endpoint.h"
#include "wire/listen.h"
#include "wire/msg.h"

#include <netinet/in.h>
#include <string.h>

enum { MAX_PEM = 40 * 1024 };

static int read_address(const char *text, struct host_name *host, uint16_t *port, struct err *e)
{
    const char *colon = strrchr(text, ':');
    struct slice name = slice_of(text, colon ? (size_t)(colon - text) : 0);
    uint64_t number;
    if (!name.len || slice_equals(name, "localhost"))
        name = slice_str("127.0.0.1");
    if (!slice_to_u64(slice_str(colon ? colon + 1 : text), &number) || number > UINT16_MAX ||
        host_parse(name, host, e) < 0 || host->address.family == ADDRESS_NONE) {
        err_set(e, &ERR_INVALID, "cannot listen on '%.100s'", text);
        return err_remedy(e, "Give a port up to 65535, as in 7443, 0.0.0.0:7443 or [::1]:7443.");
    }
    *port = (uint16_t)number;
    return 0;
}

int listen_at(const char *address, struct host_text *bound, bool *is_loopback, struct err *e)
{
    struct host_name host = {0};
    uint16_t port = 0;
    if (read_address(address, &host, &port, e) < 0)
        return -1;
    union endpoint at = endpoint_of(&host.address, port);
    socklen_t size = endpoint_size(&at);
    AUTO_FD int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &at.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &at.any, &size) < 0) {
        err_set(e, &ERR_IO, "cannot listen on %s: %m", host_format(&host, port).text);
        return err_remedy(e, "Use a port that is free, and an address of this machine.");
    }
    *bound = host_format(&host, endpoint_port(&at));
    if (is_loopback)
        *is_loopback = address_classify(&host.address) == ADDRESS_LOOPBACK;
    return fd_take(&fd);
}

static int put_file(const struct args *args, enum option_id id, uint8_t field, struct buf *settings,
                    struct err *e)
{
    AUTO_BUF struct buf text = {.max = MAX_PEM};
    if (args_has(args, id) && input_read_file(args_text(args, id), &text, e) < 0)
        return -1;
    if (args_has(args, id))
        msg_put(settings, field, buf_slice(&text));
    return 0;
}

static int put_names(const struct args *args, enum option_id id, uint8_t field,
                     struct buf *settings, struct err *e)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, id, &cursor));) {
        struct host_name host;
        if (host_parse(slice_str(text), &host, e) < 0)
            return -1;
        msg_put_str(settings, field, host.text);
    }
    return 0;
}

static int read_settings(const struct args *args, struct buf *settings, struct err *e)
{
    if (args_has(args, OPT_TLS_CERT) != args_has(args, OPT_TLS_KEY))
        return args_misused(args, e, "--tls-cert and --tls-key go together");
    if (args_count(args, OPT_LISTEN) > LISTEN_MAX || args_count(args, OPT_PREVIEW_DOMAIN) > 1)
        return args_misused(args, e, "there can be %d of --listen, and one --preview-domain",
                            LISTEN_MAX);
    if (put_file(args, OPT_TLS_CERT, LISTEN_CHAIN, settings, e) < 0 ||
        put_file(args, OPT_TLS_KEY, LISTEN_KEY, settings, e) < 0 ||
        put_names(args, OPT_HOST, LISTEN_HOST, settings, e) < 0 ||
        put_names(args, OPT_PREVIEW_DOMAIN, LISTEN_DOMAIN, settings, e) < 0)
        return -1;
    if (settings->len && !args_has(args, OPT_LISTEN))
        return args_misused(args, e, "these options are for a --listen, and there is none");
    return settings->overflowed ? args_misused(args, e, "there are too many of --host") : 0;
}

int listen_gather(const struct args *args, struct err *e)
{
    AUTO_BUF struct buf settings = {.max = LISTEN_MAX_MESSAGE - KIB(1)};
    int pair[2];
    if (read_settings(args, &settings, e) < 0)
        return -1;
    msg_put_u64(&settings, LISTEN_PRESENT, true);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return err_sys(e, "cannot start the daemon");
    AUTO_FD int ours = pair[0], theirs = pair[1];
    fd_set_nonblocking(ours);
    size_t cursor = 0;
    for (const char *address; (address = args_next(args, OPT_LISTEN, &cursor));) {
        struct host_text bound;
        bool is_loopback = false;
        AUTO_FDS struct packet_fds fds = {{listen_at(address, &bound, &is_loopback, e)}, 1};
        if (fds.fd[0] < 0)
            return -1;
        if (!is_loopback && !args_has(args, OPT_TLS_CERT)) {
            err_set(e, &ERR_INVALID, "keys would cross the network in plain text to %s",
                    bound.text);
            return err_remedy(e, "Add --tls-cert and --tls-key, or listen on 127.0.0.1.");
        }
        if (packet_send(ours, buf_slice(&settings), &fds) < 0)
            return err_sys(e, "cannot hand %s to the daemon", bound.text);
    }
    return fd_take(&theirs);
}
