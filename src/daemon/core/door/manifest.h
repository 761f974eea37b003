/* manifest.h: the operator's manifest, read anew each time. The daemon may have no right to open
 * it, so the launcher does. The backends hear of each reading: the timeline's are the first, and
 * come regularly. */
#pragma once

#include "daemon/tier/launcher.h"
#include "json/json.h"

/* A step: link starts as {.fd = -1}, and a caller who stops waiting closes it. Returns 0 until it
 * wakes owner, then 1 with *out, which is the caller's and NULL if there is no manifest; or -1. */
int manifest_fetch(struct link *link, struct task *owner, json_t **out, struct err *e);
