/* admission.h: which front a request is for, and whether its sender may make it.
 *
 * The Unix socket admits the owner. Being on this machine proves nothing for TCP, since any user
 * and any web page can reach loopback: there a request needs a key or a token, a Host that the
 * listener answers to, and no foreign Origin. */
#pragma once

#include "daemon/api/exchange.h"

/* Fills the request's part of x, from its head. x has a front even after a failure. */
int admission_decide(struct exchange *x, struct err *e);
