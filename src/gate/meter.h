/* meter.h: a box's bytes, counted where they pass its door, and held to its caps. */
#pragma once

#include "gate/conn.h"

enum direction { UPWARD, DOWNWARD };

/* Joins those of its family, and raises them to `used` of wire/gate.h. */
void meters_restore(struct box *box, const char *family, const json_t *used);
json_t *meters_describe(const struct box *box);
void meters_free(struct box *box);

/* False, with a denial, if one of the route's caps is used up. */
bool meter_admits(struct box *box, const struct route_grant *route, struct denial *denial);
/* Makes conn->inner a flow that counts and caps conn->stream. */
void meter_wrap(struct conn *conn);
/* After each change of conn->route. */
void meter_follow_route(struct conn *conn);

/* For whoever goes round that flow: how many more bytes may pass, and how many have. */
uint64_t meter_allowance(const struct conn *conn, enum direction direction);
void meter_count(struct conn *conn, enum direction direction, size_t len);
/* More was to pass than was allowed: denies that, and has the connection reset. */
void meter_refuse(struct conn *conn, enum direction direction);
