/* Whatever the host says to a guest, the guest's answers are whole frames that keep the rules. The
 * one operation here sends back what it is sent. */
#include "fuzz.h"

#include "base/fd.h"
#include "guest/channel.h"
#include "guest/stream.h"

#include <sys/socket.h>

enum { OP_ECHO = 1, IDS = 8 };

static int host_fd;
static bool is_open[IDS];

static void echo(struct stream *s)
{
    size_t len = min_u64(s->inbox.len, stream_room(s));
    if (len) {
        stream_send(s, 0, slice_of(s->inbox.data, len));
        stream_consume(s, len);
        stream_wake(s);
    } else if (s->inbox_ended && !s->inbox.len) {
        stream_close(s, slice_str(""));
    }
}

static int open_echo(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {.step = echo};
    if (request.len % 2)
        return err_set(e, &ERR_INVALID, "an odd request");
    s->ops = &ops;
    stream_reply(s, request);
    return 0;
}

static void check_answers(void)
{
    while (streams_pump())
        continue;
    AUTO_BUF struct buf heard = {.max = FRAME_MAX_SIZE};
    fd_read_into(host_fd, &heard, KIB(16));
    struct slice rest = buf_slice(&heard);
    for (struct frame frame; frame_take(&rest, &frame) == FRAME_OK;) {
        assert(is_open[frame.stream]);
        is_open[frame.stream] = frame.type != FRAME_CLOSE;
    }
    assert(rest.len == 0);
}

static void set_up(void)
{
    int ends[2];
    bool is_ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
                    loop_init() == 0 && channel_init(ends[0], streams_receive) == 0;
    assert(is_ready);
    host_fd = ends[1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!host_fd)
        set_up();
    struct slice rest = slice_of(data, size);
    struct frame frame;
    for (enum frame_status status;
         (status = frame_take(&rest, &frame)) == FRAME_OK || status == FRAME_PADDING;) {
        if (status == FRAME_PADDING)
            continue;
        frame.stream %= IDS;
        is_open[frame.stream] |= frame.type == FRAME_OPEN;
        if (frame.type == FRAME_OPEN)
            streams_open(&frame, frame.lane == OP_ECHO ? open_echo : NULL);
        else
            streams_receive(&frame);
        check_answers();
    }
    streams_forget();
    memset(is_open, 0, sizeof is_open);
    return 0;
}
