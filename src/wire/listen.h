/* listen.h: the TCP listeners that `hutch serve` hands to the daemon. It binds them with its own
 * rights, and queues one SOCK_SEQPACKET message for each on a socket that the launcher passes on
 * unread. Each message is of msg.h, and carries the listening socket. */
#pragma once

enum { LISTEN_MAX = 8, LISTEN_MAX_MESSAGE = 96 * 1024 };

enum listen_field {
    LISTEN_PRESENT = 1, /* always, since an empty packet would read as the end */
    LISTEN_CHAIN,       /* in PEM, with LISTEN_KEY; neither for plain HTTP */
    LISTEN_KEY,
    LISTEN_HOST,   /* repeated: a name that it answers to, beside the usual ones */
    LISTEN_DOMAIN, /* beneath which previews are named */
};
