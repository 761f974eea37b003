/* race.h: connects to the first of several addresses that answers. Each gets a head start on the
 * next, so that a dead address or family costs little. It has no deadline of its own. */
#pragma once

#include "gate/resolve.h"

struct race;

struct race *race_start(const struct address_list *addresses, uint16_t port, struct task *owner);
/* 0 until it is known; 1 with a socket, which is the caller's; -1 with errno. */
int race_result(struct race *race, int *fd, struct address *winner);
/* Clears the pointer. Accepts NULL. */
void race_free(struct race **race);
