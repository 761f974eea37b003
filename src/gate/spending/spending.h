/* spending.h: the gate's part in budgets. The accounts are the daemon's.
 *
 * An attach or an update has `budget`: {dollars, net: [{key, limit, used}]}. `dollars` says that
 * some account caps them; `net` lists those that cap bytes, which boxes share by key.
 *
 * To the daemon, with amounts in billionths of a dollar and SUBJECT as {host, provider?, model?}:
 * - meter.reserve {box, call, amount, SUBJECT}
 * - meter.settle {box, call, amount?, SUBJECT, estimated, status, duration_ms, *_tokens}. There is
 *   no amount if the request was never sent. Without a cap on dollars, nothing was reserved.
 * - meter.spent {box, key}: bytes were refused.
 * To the gate:
 * - meter.answer {ticket, call, error?}: the reservation is on disk, or has been refused. */
#pragma once

#include "gate/box.h"

/* An order whose op starts with "meter.". It may take *fd. */
void spending_follow(const json_t *order, int *fd);

/* Takes a box's `budget`, which is NULL when it leaves. */
void spending_take_budget(struct box *box, const json_t *budget);
/* How many more bytes it may move, in either direction. */
uint64_t spending_bytes_left(const struct box *box);
void spending_count_bytes(struct box *box, size_t len);
/* For one that has none left: tells the daemon, and makes the denial say so. */
void spending_refuse_bytes(struct box *box, struct denial *denial);
