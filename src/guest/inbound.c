#include "guest/inbound.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/entrance.h"
#include "guest/relay.h"
#include "wire/door.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

static const int FAMILIES[] = {AF_INET, AF_INET6};

struct inbound {
    struct door_stream stream;
    struct watch socket;
    uint16_t port;
    size_t families_tried;
    struct timer deadline; /* a server whose backlog is full does not answer */
};

static void inbound_free(void *inbound)
{
    struct inbound *in = inbound;
    door_stream_reset(&in->stream);
    watch_close(&in->socket);
    timer_stop(&in->deadline);
    free(in);
}

/* Before our REPLY, the gate can only have changed its mind. */
static void on_frame(void *inbound, const struct frame *frame)
{
    (void)frame;
    inbound_free(inbound);
}

static int begin_connecting(int family, uint16_t port)
{
    union endpoint at = endpoint_loopback(family, port);
    /* Through one of our own listeners, the visitor would go out again with this box's grants. */
    if (entrance_at(&at))
        return -1;
    AUTO_FD int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect(fd, &at.any, endpoint_size(&at)) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

static void try_next_family(struct inbound *in)
{
    watch_close(&in->socket);
    while (in->socket.fd < 0 && in->families_tried < ARRAY_LEN(FAMILIES))
        in->socket.fd = begin_connecting(FAMILIES[in->families_tried++], in->port);
    watch_want(&in->socket, EPOLLOUT);
    if (!in->socket.events)
        inbound_free(in);
}

static void on_socket(void *inbound)
{
    struct inbound *in = inbound;
    int error = 0;
    getsockopt(in->socket.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) {
        try_next_family(in);
        return;
    }
    uint32_t id = in->stream.id;
    door_stream_leave(&in->stream);
    watch_want(&in->socket, 0);
    relay_inward(fd_take(&in->socket.fd), id);
    inbound_free(in);
}

void inbound_open(uint32_t id, uint64_t port)
{
    static const struct door_stream_ops ops = {.receive = on_frame, .lost = inbound_free};
    if (port == 0 || port > UINT16_MAX) {
        door_send_reset(id);
        return;
    }
    struct inbound *in = mem_zalloc(sizeof *in);
    *in = (struct inbound){
        .stream = {.ops = &ops, .owner = in},
        .socket = watch_of(-1, on_socket, in),
        .port = (uint16_t)port,
        .deadline = {.fire = inbound_free, .owner = in},
    };
    door_stream_adopt(&in->stream, id);
    timer_start(&in->deadline, DOOR_PATIENCE_MS);
    try_next_family(in);
}
