#include "base/fd.h"
#include "cli/access/listen.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/thread.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { PIECE = 64 * 1024 };

struct forward {
    int listen_fd;
    char *box, *suffix;
};

struct visitor {
    int fd;
    const struct forward *forward;
};

/* Each lane holds what it has read from its own end. */
static void relay(const int ends[2], struct buf held[2])
{
    bool ended[2] = {false, false};
    while (!ended[0] || !ended[1] || held[0].len || held[1].len) {
        struct pollfd wanted[2];
        for (int i = 0; i < 2; i++) {
            short events =
                (short)((ended[i] || held[i].len ? 0 : POLLIN) | (held[!i].len ? POLLOUT : 0));
            wanted[i] = (struct pollfd){.fd = events ? ends[i] : -1, .events = events};
        }
        poll(wanted, 2, -1);
        for (int i = 0; i < 2; i++) {
            ssize_t n = wanted[i].events & POLLIN ? fd_read_into(ends[i], &held[i], PIECE) : 1;
            if ((n < 0 && errno != EAGAIN) || fd_flush(ends[!i], &held[i]) < 0)
                return;
            ended[i] = ended[i] || n == 0;
            if (n == 0)
                shutdown(ends[!i], SHUT_WR);
        }
    }
}

static void *serve_visitor(void *argument)
{
    AUTO_FREE struct visitor *v = argument;
    AUTO_FD int visitor_fd = v->fd;
    AUTO_CONN struct conn conn = CONN_INIT;
    AUTO_BUF struct buf url = api_box_url(v->forward->box, v->forward->suffix);
    struct err e;
    const struct request request = {
        .method = "GET", .url = &url, .header = "Connection: Upgrade\r\nUpgrade: hutch-tcp"};
    if (conn_request(&conn, &request, &e) < 0) {
        print_error(&e);
        return NULL;
    }
    struct buf held[2] = {{.max = MIB(1)}, {.max = MIB(1)}};
    AUTO_FD int box_fd = conn_take_over(&conn, &held[1]);
    fd_set_nonblocking(box_fd);
    setsockopt(visitor_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    relay((const int[]){visitor_fd, box_fd}, held);
    buf_free(&held[0]);
    buf_free(&held[1]);
    return NULL;
}

static void *accept_visitors(void *forward)
{
    for (const struct forward *f = forward;;) {
        AUTO_FREE struct visitor *v = mem_zalloc(sizeof *v);
        *v = (struct visitor){accept4(f->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), f};
        if (v->fd >= 0 && thread_start(serve_visitor, v, &(struct err){0}) == 0) {
            v = NULL;
        } else {
            fd_drop(&v->fd);
            poll(NULL, 0, 100); /* out of descriptors or threads */
        }
    }
    return NULL;
}

static int forward_port(const struct args *args, const json_t *box, struct conn *conn,
                        struct err *e)
{
    static struct forward forward; /* the threads end with the process */
    AUTO_FREE char *address =
        mem_format("%llu", (unsigned long long)args_number(args, OPT_LOCAL, 0));
    struct host_text bound;
    forward =
        (struct forward){listen_at(address, &bound, NULL, e), mem_strdup(field_text(box, "id")),
                         mem_format("/ports/%s/connect", args->operands[1])};
    if (forward.listen_fd < 0)
        return -1;
    AUTO_JSON json_t *shown = json_pack("{s:s}", "address", bound.text);
    if (args_has(args, OPT_JSON))
        print_json(shown);
    else
        print_line("%s", bound.text);
    signal(SIGPIPE, SIG_IGN);
    if (print_flush(e) < 0 || thread_start(accept_visitors, &forward, e) < 0)
        return -1;
    if (api_box_do(conn, API_GET, forward.box, "/wait", e) < 0 && e->kind != &ERR_NO_BOX)
        return -1;
    print_note("box %s has ended", forward.box);
    return 0;
}

static int open_port(const struct args *args, struct conn *conn, struct err *e)
{
    uint64_t port;
    if (!slice_to_u64(slice_str(args->operands[1]), &port) || port == 0 || port > UINT16_MAX)
        return args_misused(args, e, "'%.40s' is not a port from 1 to 65535", args->operands[1]);
    bool forwards = args_has(args, OPT_LOCAL);
    AUTO_FREE char *suffix = mem_format("/ports/%s", args->operands[1]);
    AUTO_JSON json_t *answer = api_box_call(conn, forwards ? API_GET : API_POST, args->operands[0],
                                            forwards ? "" : suffix, e);
    if (!answer)
        return -1;
    if (forwards && *field_text(answer, "reason"))
        return err_set(e, &ERR_BOX_ENDED, "box %s has ended (%s)", field_text(answer, "id"),
                       field_text(answer, "reason"));
    if (forwards)
        return forward_port(args, answer, conn, e);
    if (args_has(args, OPT_JSON))
        print_json(answer);
    else
        print_line("%s", field_text(answer, "url"));
    return 0;
}

const struct command COMMAND_PORT = {
    .name = "port",
    .usage = "ID PORT [OPTIONS]",
    .summary = "Print a private URL for a web server in a box, or forward a port",
    .details =
        "The server may listen on the box's 127.0.0.1 or ::1. Whoever has the URL can use it, "
        "until\n"
        "the box ends. A port from --local carries any protocol, for every user of this machine.",
    .examples = "hutch port web 5173\n"
                "hutch port db 5432 --local 15432",
    .options = OPTION(OPT_LOCAL) | OPTION(OPT_JSON),
    .min_operands = 2,
    .max_operands = 2,
    .run = open_port,
};
