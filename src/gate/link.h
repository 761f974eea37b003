/* link.h: the gate's end of its link to the daemon, as wire/gate.h describes it. */
#pragma once

#include "json/json.h"

/* Takes fd, says `ready`, and follows orders. Stops the loop when the daemon has gone. */
void link_open(int fd, const char *confinement);
/* Takes message. */
void link_send(json_t *message);
/* A new connection to the daemon's part of the door's service, for this box; or -1. */
int link_dial_service(const char *box);
/* Answers an order, unless its ticket is NULL. `e` is NULL if it succeeded. */
void link_done(const json_t *ticket, const struct err *e);
/* The bytes that the daemon has not read yet. */
size_t link_backlog(void);
/* Whether the daemon listens on this port, at some address of this machine. */
bool link_daemon_has_port(uint16_t port);
