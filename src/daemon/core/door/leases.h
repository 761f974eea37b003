/* leases.h: secrets that a host command mints. The launcher runs the commands, and revokes what is
 * outstanding even with no daemon; this renews values in time, and records what happened. */
#pragma once

#include "daemon/core/box.h"

struct lease_call;

/* The first entry of these secrets that has never been minted, or NULL. */
const char *leases_find_unminted(json_t *secrets);
/* Mints into entry. Wakes the door's task. */
struct lease_call *lease_mint(struct box *box, const char *name, json_t *entry);
/* 0 while it is under way; then 1 or -1, with its event added. */
int lease_outcome(struct lease_call *call, struct err *e);
/* After a failure to mint: it is tried again in the background, if that could help. */
void lease_try_later(struct lease_call *call, const struct err *why);
/* Accepts NULL. */
void lease_drop(struct lease_call **call);

/* Lists the commands of `former` for retiring, and takes those of `kept` off the list. */
void leases_retire(struct door *door, json_t *former, json_t *kept);
/* The same for all of a box's that ends. */
void leases_end(struct box *box);
/* They were revoked when the box's processes went. */
void leases_forget_values(struct door *door);
/* For a box that a stop has come to keep, or is found to: its values are revoked, but its commands
 * stay, and mint again once it is let go. */
void leases_suspend(struct door *door);
bool leases_are_suspended(const struct door *door);
/* Whether that minting has yet to be tried. The box's task is woken when it has. */
bool leases_are_resuming(const struct door *door);
bool leases_are_retiring(const struct door *door);
/* Renews and retires. Returns the milliseconds until it is needed again, or INT64_MAX. */
int64_t leases_step(struct box *box, bool may_retire);
