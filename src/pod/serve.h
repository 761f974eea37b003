/* serve.h: POD_SERVE_OPTION. */
#pragma once

#include "duct/tls.h"

/* Returns when the pod is to end: with 0 if that was asked for, or its time is over. */
int serve(const struct tls_key *hutchs, uint64_t disk_limit, struct err *e);
