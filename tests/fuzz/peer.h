/* peer.h: plays a guest on one of the host's channels, with the loop turned by hand. */
#pragma once

#include "fuzz.h"

#include "base/fd.h"
#include "loop/loop.h"
#include "wire/frame.h"
#include "wire/msg.h"

#include <sys/socket.h>

static inline void peer_turn(void)
{
    event_base_loop(loop_base(), EVLOOP_NONBLOCK);
}

/* Returns the guest's end. */
static inline int peer_connect(int *host_fd)
{
    int ends[2];
    int made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    assert(made == 0);
    *host_fd = ends[0];
    return ends[1];
}

/* The host may have hung up. */
static inline void peer_say(int fd, struct slice bytes, size_t piece)
{
    for (struct slice part; bytes.len; peer_turn()) {
        slice_take(&bytes, min_u64(bytes.len, piece), &part);
        send(fd, part.ptr, part.len, MSG_NOSIGNAL);
    }
}

/* The host's greeting starts with its nonce and its protocol, so it is its own answer. */
static inline void peer_answer_greeting(int fd)
{
    peer_turn();
    AUTO_BUF struct buf heard = {.max = FRAME_MAX_SIZE};
    fd_read_into(fd, &heard, KIB(4));
    struct slice rest = buf_slice(&heard);
    struct frame hello;
    enum frame_status status = frame_take(&rest, &hello);
    assert(status == FRAME_OK && hello.type == FRAME_HELLO);
    peer_say(fd, slice_of(heard.data, heard.len - rest.len), SIZE_MAX);
}

typedef void peer_session(struct slice input, size_t piece, struct buf *transcript);

static inline void peer_compare_splits(peer_session *session, struct slice input)
{
    AUTO_BUF struct buf whole = {.max = MIB(1)};
    AUTO_BUF struct buf pieces = {.max = MIB(1)};
    session(input, SIZE_MAX, &whole);
    session(input, fuzz_piece_size(input), &pieces);
    assert(!whole.overflowed && fuzz_same(buf_slice(&whole), buf_slice(&pieces)));
}
