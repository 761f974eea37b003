#include "guest/door.h"

#include "guest/door_stream.h"
#include "guest/forwards.h"
#include "guest/inbound.h"
#include "guest/names.h"
#include "guest/relay.h"
#include "guest/resolver.h"
#include "wire/door.h"
#include "wire/msg.h"

static void serve(const struct frame *open)
{
    if (open->lane == DOOR_INBOUND) {
        inbound_open(open->stream, msg_get_u64(open->payload, DF_PORT, 0));
        return;
    }
    AUTO_BUF struct buf result = {.max = FRAME_MAX_PAYLOAD};
    struct err e;
    int status = open->lane == DOOR_FORWARDS
                     ? forwards_replace(open->payload, &e)
                     : err_set(&e, &ERR_UNSUPPORTED, "this box's guest does not know operation %d",
                               open->lane);
    if (status < 0)
        msg_put_err(&result, &e);
    door_send(open->stream, FRAME_CLOSE, buf_slice(&result));
}

int door_init(int fd)
{
    door_streams_init(fd, serve);
    return names_init() < 0 ? -1 : resolver_init();
}

bool door_pump(void)
{
    link_flush(door_link());
    return relays_resume();
}
