/* Whatever a guest says to the daemon has the same effect however it is split, and only a call
 * that asked for DATA gets any. */
#include "peer.h"

#include "daemon/core/channel.h"

static void do_nothing(void *unused)
{
    (void)unused;
}

static void describe(struct stream *s, enum guest_op op, struct buf *transcript)
{
    for (struct frame data; stream_peek(s, &data); stream_pop(s)) {
        assert(op == GUEST_OUTPUT);
        frame_put(transcript, data);
    }
    struct err e = {0};
    int outcome = stream_outcome(s, &e);
    buf_printf(transcript, "%d %d %d %s", s->replied, s->lost, outcome, e.cause);
    buf_append(transcript, s->reply.data, s->reply.len);
    buf_append(transcript, s->result.data, s->result.len);
}

static void converse(struct slice input, size_t piece, struct buf *transcript)
{
    static const enum guest_op ops[] = {GUEST_START, GUEST_OUTPUT, GUEST_INPUT, GUEST_OUTPUT};
    struct stream *streams[ARRAY_LEN(ops)];
    struct task owner;
    task_init(&owner, do_nothing, NULL);
    int host_fd;
    AUTO_FD int fd = peer_connect(&host_fd);
    AUTO_BUF struct buf settings = {.max = 64};
    msg_put_str(&settings, GF_CWD, "/");
    struct channel *channel = channel_open(host_fd, buf_slice(&settings), &owner);
    peer_answer_greeting(fd);
    assert(channel_state(channel) == CHANNEL_OPEN);
    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        streams[i] = stream_open(channel, ops[i], slice_str(""), &owner, &(struct err){0});
    stream_send(streams[2], slice_str("input"));
    stream_release(&streams[3]);

    peer_say(fd, input, piece);
    buf_printf(transcript, "%d %s", channel_state(channel), channel_fault(channel));
    for (size_t i = 0; streams[i]; i++) {
        describe(streams[i], ops[i], transcript);
        stream_release(&streams[i]);
    }
    channel_free(channel);
    task_drop(&owner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    peer_compare_splits(converse, slice_of(data, size));
    return 0;
}
