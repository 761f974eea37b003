/* link.h: the gate's end of its link to the daemon, as wire/gate.h describes it. */
#pragma once

#include "json/json.h"

/* Takes fd, says `ready`, and follows orders. Stops the loop when the daemon has gone. */
void link_open(int fd, const char *confinement);
/* Takes message. */
void link_send(json_t *message);
/* Answers an order, unless its ticket is NULL. `e` is NULL if it succeeded. */
void link_done(const json_t *ticket, const struct err *e);
/* The bytes that the daemon has not read yet. */
size_t link_backlog(void);
