/* spares.h: machines that are started ahead of demand, and have never been spoken to.
 *
 * A kind of box that is asked for twice in a short while gets spares, and more of them whenever
 * they run out. They have no record: the next daemon sweeps away what a crash has left. */
#pragma once

#include "daemon/core/box_request.h"

void spares_start(void);
/* Counts the request as demand. If a spare suits it, the request takes that one's id, and the
 * caller must give the machine an owner at once. Otherwise NULL. */
struct machine *spares_take(struct box_request *request);
/* Or else this, which destroys it. Accepts NULL. */
void spares_give_up(struct machine *machine);
bool spares_have(const char *id);
size_t spares_count_ready(void);
/* None that exists now will be handed out. */
void spares_discard(void);
/* For a daemon whose loop has stopped: waits until they are gone, but only so long. */
void spares_finish(void);
