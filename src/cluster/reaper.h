/* reaper.h: deleting pods, for as long as that takes. What it has not finished when we leave, the
 * next hutch-cluster finds as orphans. */
#pragma once

#include "loop/loop.h"

enum { POD_NAME_SIZE = 64 };

void reaper_add(const char *pod);
/* Whether the API server has yet to confirm that this pod, or with NULL any, is deleted. */
bool reaper_has(const char *pod);
/* Rings after each deletion. */
struct bell *reaper_bell(void);
