/* relay.h: a TCP connection in the box, joined to a stream of the door. Half-closes, resets and
 * back-pressure pass through in both directions. */
#pragma once

#include "guest/door_stream.h"

/* Whether there is no room for another of the box's own. */
bool relays_are_full(void);
/* These take the socket, which does not block. This one asks the gate to connect it. */
void relay_outward(int fd, const struct socket_name *asker, const char *host);
/* For the gate's stream, which has had no DATA yet. */
void relay_inward(int fd, uint32_t id);
/* Gives a turn to those that wait for room on the channel. Returns whether any had one. */
bool relays_resume(void);
/* Whether a connection that was made in this span of clock_steady_ms() has been closed by its
 * program, and is still to be judged. */
bool relays_await_verdict(int64_t from, int64_t until);
/* Likewise, whether one still has bytes to pass to the gate, and has not stalled. */
bool relays_await_delivery(int64_t from, int64_t until);
/* Closes a connected socket so that its peer sees a reset. */
void relay_reset_socket(int fd);
