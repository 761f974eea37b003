/* probes.h: POD_PROBE, by which hutch learns whether the pod's network is closed. */
#pragma once

#include "duct/duct.h"

/* The answer comes on the request's stream, unless this fails. */
int probe_begin(struct duct *duct, const struct frame *request, struct err *e);
/* Leaves them all unanswered. */
void probes_drop(void);
