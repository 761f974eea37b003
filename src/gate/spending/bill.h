/* bill.h: what one request to a metered host costs. Under a cap on dollars it is held until the
 * daemon has reserved the most that it can cost; otherwise it is only watched. */
#pragma once

#include "gate/inspect/exchange.h"
#include "wire/model_usage.h"

struct bill;

/* Leaves *out NULL for a request that costs nothing, and fails for one that cannot be bounded. */
int bill_open(struct conn *conn, struct message *request, struct bill **out, struct err *e);
bool bill_holds_request(const struct bill *bill);
/* Where the request's body is gathered before it is sent; NULL if it is not. */
struct buf *bill_body(struct bill *bill);
void bill_add_to_body(struct bill *bill, struct slice content);
/* A step: 0 until the connection is woken or more of the body has come; 1 once the request may be
 * sent; or -1. */
int bill_await(struct bill *bill, bool body_is_whole, struct err *e);
/* From here on, the server may act on it. */
void bill_note_sent(struct bill *bill);
/* Returns what is to be fed the response's body, or NULL if the bill is settled without that. */
struct model_usage *bill_note_status(struct bill *bill, int status);
/* After that has been fed, or told of the body's end. */
void bill_follow_usage(struct bill *bill);
/* Settles it with what is known. Accepts NULL. */
void bill_close(struct bill *bill);

void bill_hear_answer(const json_t *order);
