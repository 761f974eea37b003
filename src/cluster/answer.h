/* answer.h: the last word on one of the daemon's links. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Both close the link, and accept -1. */
void answer_with(int *link_fd, struct slice fields);
void answer_error(int *link_fd, const struct err *e);
