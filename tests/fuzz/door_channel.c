/* Whatever a guest says to the gate has the same effect however it is split. */
#include "peer.h"

#include "gate/channel.h"

enum { MOST_STREAMS = 8 };

static struct {
    struct task owner;
    struct channel *channel;
    struct stream *streams[MOST_STREAMS];
    size_t count;
} gate;

static void do_nothing(void *unused)
{
    (void)unused;
}

static const char *take_open(void *unused, struct frame open)
{
    (void)unused;
    if (open.lane == DOOR_CONNECT && gate.count < MOST_STREAMS)
        gate.streams[gate.count++] = stream_accept(gate.channel, open.stream, &gate.owner);
    else
        channel_answer(gate.channel, open.stream, slice_str(""));
    return NULL;
}

static void describe(struct stream *s, struct buf *transcript)
{
    ssize_t n;
    while ((n = flow_read_into(&s->flow, transcript, KIB(4))) > 0)
        assert(s->is_agreed);
    buf_printf(transcript, "%u %zd %d %zd", s->id, n, s->is_agreed, stream_room(s));
    buf_append(transcript, s->farewell.data, s->farewell.len);
}

static void converse(struct slice input, size_t piece, struct buf *transcript)
{
    int host_fd;
    AUTO_FD int fd = peer_connect(&host_fd);
    task_init(&gate.owner, do_nothing, NULL);
    gate.channel = channel_open(host_fd, true, &gate.owner, take_open);
    peer_answer_greeting(fd);
    assert(channel_state(gate.channel) == CHANNEL_OPEN);
    for (gate.count = 0; gate.count < 2; gate.count++)
        gate.streams[gate.count] =
            stream_open(gate.channel, DOOR_INBOUND, slice_str(""), &gate.owner);
    struct flow *finished = &gate.streams[1]->flow;
    finished->ops->write(finished, slice_str("request"));
    finished->ops->finish(finished);

    peer_say(fd, input, piece);
    /* Only so many frames are taken in a turn. */
    for (size_t turns = 1 + input.len / 256; turns; turns--)
        peer_turn();
    const char *fault = channel_fault(gate.channel);
    buf_printf(transcript, "%d %s", channel_state(gate.channel), fault ? fault : "");
    for (size_t i = 0; i < gate.count; i++) {
        describe(gate.streams[i], transcript);
        flow_close(&(struct flow *){&gate.streams[i]->flow}, i % 2);
    }
    assert(!channel_has_links(gate.channel));
    channel_free(gate.channel);
    task_drop(&gate.owner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    peer_compare_splits(converse, slice_of(data, size));
    return 0;
}
