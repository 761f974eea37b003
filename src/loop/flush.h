/* flush.h: waiting for the disk without holding up the loop. */
#pragma once

#include "base/err.h"
#include "loop/loop.h"

#include <stddef.h>

enum { FLUSH_MAX_FILES = 4 };

struct flush;

/* Syncs copies of these descriptors, in order, on a thread of its own. */
struct flush *flush_start(const int *fds, size_t count, struct task *owner, struct err *e);
/* 0 until it wakes its owner; then 1, or -1. */
int flush_outcome(struct flush *flush, struct err *e);
/* The syncing goes on. Accepts NULL. */
void flush_release(struct flush **flush);
