#include "gate/pour.h"

#include "base/mem.h"
#include "gate/channel.h"
#include "gate/meter.h"
#include "gate/socket.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    BULK_SIZE = 32 * 1024, /* below this, copying costs less than the calls that avoid it */
    FRAMES_AT_ONCE = 4,
    PIPE_SIZE = 1024 * 1024,
};

/* One pipe serves every box, since it is empty again before pour() returns. */
static const int *shared_pipe(void)
{
    static int ends[2] = {-1, -1};
    if (ends[0] < 0 && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0)
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE); /* room for many small packets */
    return ends[0] < 0 ? NULL : ends;
}

static size_t pour_by_pipe(struct flow *socket, struct stream *s, size_t most)
{
    const int *ends = shared_pipe();
    size_t overhead = FRAMES_AT_ONCE * frame_cost(0);
    if (!ends || s->send_credit <= overhead)
        return 0;
    most = min_u64(most, min_u64(s->send_credit - overhead, FRAMES_AT_ONCE * FRAME_MAX_DATA));
    size_t total = socket_splice(socket, ends[1], most);
    for (size_t left = total, len; left; left -= len) {
        len = min_u64(left, FRAME_MAX_DATA);
        s->send_credit -= frame_cost(len);
        channel_send_piped(s->channel, s->id, ends[0], len);
    }
    return total;
}

static ssize_t pour_once(struct flow *socket, struct stream *s, size_t most, bool is_bulk)
{
    ssize_t room = stream_room(s);
    if (room < 0)
        return room;
    ssize_t n = is_bulk ? (ssize_t)pour_by_pipe(socket, s, most) : 0;
    if (n > 0)
        return n;
    size_t size = min_u64(most, (size_t)room);
    n = socket->ops->read(socket, channel_reserve(s->channel, size), size);
    if (n > 0) {
        s->send_credit -= frame_cost((size_t)n);
        channel_commit(s->channel, s->id, (size_t)n);
    }
    return n;
}

bool pour(struct conn *conn, struct flow *socket, bool *is_bulk)
{
    for (uint64_t allowance; (allowance = meter_allowance(conn, DOWNWARD));) {
        ssize_t n = pour_once(socket, conn->stream, allowance, *is_bulk);
        if (n <= 0)
            return n == FLOW_WAIT;
        meter_count(conn, DOWNWARD, (size_t)n);
        *is_bulk = n >= BULK_SIZE;
    }
    return false;
}
