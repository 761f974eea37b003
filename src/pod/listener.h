/* listener.h: the pod's port. Whoever cannot prove hutch's key gets nothing but a handshake. */
#pragma once

#include "duct/tls.h"

/* Takes the pod's secret out of its volume, and the port, before the box can have either. */
int listener_open(const struct tls_key *hutchs, struct task *owner, struct err *e);
/* A step. Returns a new connection from hutch, or NULL. */
struct tls *listener_step(void);
