/* census.h: how many connections each box and each key has, and how many have shown no key. */
#pragma once

#include "daemon/api/exchange.h"

/* One connection's place in those counts. It starts as zeros. */
struct seat {
    TAILQ_ENTRY(seat) link;
    struct peer *peer;
    enum { SEAT_PLAIN, SEAT_UNKNOWN, SEAT_EVICTED, SEAT_OF_A_BOX, SEAT_ONE_TOO_MANY } kind;
    struct key *key; /* the last that it has shown */
};

/* For a TCP connection. The oldest such may become SEAT_EVICTED, and is then woken to close. */
void census_add_unknown(struct seat *seat, struct peer *peer);
/* For one that comes from peer->box. */
void census_add_from_box(struct seat *seat, struct peer *peer);
/* Fails if it was one too many for its box. */
int census_check(const struct seat *seat, struct err *e);
/* Its caller is known, and has this key or none. Fails if that key has too many. */
int census_recognise(struct seat *seat, struct key *key, struct err *e);
void census_remove(struct seat *seat);
