#include "guest/channel.h"

#include <stdlib.h>
#include <sys/socket.h>

static void end_box(bool closed)
{
    _Exit(closed ? EXIT_SUCCESS : EXIT_FAILURE);
}

static struct link control = {.ended = end_box, .read = link_read};

int channel_init(int fd, link_receiver *receive)
{
    control.receive = receive;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_WINDOW}, sizeof(int));
    return link_open(&control, fd);
}

bool channel_has_room(void)
{
    return link_has_room(&control);
}

void channel_send(struct frame frame)
{
    frame_put(&control.unsent, frame);
}

void channel_send_credit(uint32_t stream, size_t amount)
{
    frame_put_credit(&control.unsent, stream, amount);
}

void channel_flush(void)
{
    link_flush(&control);
}

void channel_forget_unsent(void)
{
    buf_consume(&control.unsent, control.unsent.len);
}
