/* door.h: the guest and the gate, on a box's second channel. It needs only a byte stream.
 *
 * Frames, epochs and flow control are as in frame.h, with the gate as the host, except that both
 * sides open streams: the guest with odd numbers and the gate with even ones, each rising within an
 * epoch. Either side may send EOF after its DATA, which is a half-close. CLOSE ends a stream from
 * either side, after which both ignore frames for it; without RESET the receiver first delivers the
 * DATA that it holds. A connection is also over, with no CLOSE, once both sides have sent EOF.
 * CANCEL is not used. A guest that breaks the rules loses its network.
 *
 * HELLO is {NONCE PROTOCOL} both ways. On HELLO the guest resets every connection that had its
 * REPLY, and opens its unanswered streams again. It gives up on those after DOOR_PATIENCE_MS.
 *
 * The guest gives each allowed name a synthetic address and turns it back into the name, so the
 * gate keeps nothing that a restart could lose. Where the tier can redirect, TCP to any IPv4
 * address but 127/8 and DOOR_BOX_ADDRESS arrives at 127.0.0.1:DOOR_REDIRECT_PORT, and synthetic
 * addresses are in 198.19.0.0/16. Elsewhere they are in 127.19.0.0/16, and the guest listens on
 * each granted port. The guest knows which by whether the box has DOOR_BOX_ADDRESS.
 * Boxes outlive upgrades, so numbers here are never reused. */
#pragma once

enum {
    DOOR_PROTOCOL = 1,
    DOOR_REDIRECT_PORT = 1,
    DOOR_MAX_CONNECTIONS = 512, /* of one box at once; the gate denies the next */
    DOOR_MAX_STREAMS = 1024,    /* that each side may have open, look-ups included */
    DOOR_MAX_DENIAL = 2048,     /* bytes */
    DOOR_DENIALS_KEPT = 32,     /* different ones, for each command */
    DOOR_PATIENCE_MS = 4000,
};

/* 198.19.0.1, in host byte order. */
#define DOOR_BOX_ADDRESS 0xc6130001U

/* The door's own service, on port 80. */
#define DOOR_SERVICE_HOST "hutch.internal"
#define DOOR_DRIVE_PATH "/drive" /* with all beneath it, which the daemon serves */
#define DOOR_MCP_PATH "/mcp"     /* likewise */
/* On a request for /self that the gate passes to the daemon: its own part, as JSON in base64. */
#define DOOR_SELF_HEADER "Hutch-Self"

enum door_op {
    /* From the guest: HOST, as the program spelled it. CLOSE {PORT...}, those granted for it, or
     * CLOSE {DENIAL}. Nothing is resolved outside for a look-up. */
    DOOR_LOOKUP = 1,
    /* From the guest: HOST (a name, or an IPv4 address) PORT. REPLY {} if it may go on, and only
     * then DATA both ways; or CLOSE {RESET DENIAL}. Later, REPLY {DENIAL} comes ahead of the bytes
     * that tell the program of a refused request, and a CLOSE may carry one too. The first REPLY
     * is the policy's verdict, and waits neither for the destination nor for an approval. */
    DOOR_CONNECT,
    /* From the gate: PORT, on the box's 127.0.0.1 or else its ::1. REPLY {} and only then DATA both
     * ways, or CLOSE {RESET}. */
    DOOR_INBOUND,
    /* From the gate, in each epoch and for each revision: FORWARD..., all the rules that name a
     * loopback host, each a message {HOST PORT}. The guest listens there, and nowhere that is no
     * longer listed. CLOSE when it does, with an error if a port is taken. */
    DOOR_FORWARDS,
};

enum door_field {
    DF_NONCE = 1,
    DF_PROTOCOL,
    DF_HOST,
    DF_PORT,
    DF_RESET,
    DF_DENIAL, /* opaque to the guest, which hands it back in the exit of the command at fault */
    DF_FORWARD,
};
