/* lanes.h: byte streams in both directions that outlast the connection which carries them.
 *
 * A connection has frames of frame.h, all of stream 0. Each side starts with HELLO {SESSION
 * PROTOCOL TAKEN...}, the dialler first: how many bytes of each lane it has taken in that session.
 * Both then send again from there. A session that the listener does not know replaces its last one,
 * and its lanes start empty. DATA carries a lane's bytes, at most LANE_WINDOW beyond those taken,
 * and CREDIT says how many more have been taken. A CREDIT of 0 is a sign of life. */
#pragma once

#include "base/buf.h"

enum { LANE_CONTROL, LANE_DOOR, LANE_REQUESTS, LANE_COUNT };
enum { LANES_PROTOCOL = 1, LANES_SESSION_SIZE = 16, LANE_WINDOW = 1024 * 1024 };
enum lanes_field { LNF_SESSION = 1, LNF_PROTOCOL, LNF_TAKEN };

struct lane {
    /* Take with buf_consume() from `in`, and append to `out`, which holds two windows. */
    struct buf in, out;
    uint64_t received, told; /* since the session began: all of `in`, and what was credited */
    uint64_t credited;       /* likewise: where `out` starts */
    size_t sent;             /* of `out`, on this connection */
};

struct lanes {
    struct lane lane[LANE_COUNT];
    uint8_t session[LANES_SESSION_SIZE];
    unsigned sessions; /* how many the listener has had */
    bool dials, owes_hello, greeted;
};

/* The session is NULL for the listener. */
void lanes_init(struct lanes *l, const uint8_t *session);
/* For each new connection. */
void lanes_reconnect(struct lanes *l);
/* Takes every whole frame from *in. False if the peer has broken a rule. */
bool lanes_hear(struct lanes *l, struct slice *in);
/* Appends what is due and fits, with a turn for each lane. Small credits wait for data to go with,
 * unless `insist`, with which there is always a frame. */
void lanes_speak(struct lanes *l, struct buf *out, bool insist);
/* Releases the memory of the lanes that are empty. */
void lanes_trim(struct lanes *l);
void lanes_free(struct lanes *l);
