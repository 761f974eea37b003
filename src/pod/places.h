/* places.h: the directories that the box can write, and how much they hold. */
#pragma once

#include "base/err.h"
#include "wire/pod.h"

#include <stddef.h>
#include <stdint.h>

int places_open(struct err *e);
/* -1 for one that a link in the image has made the same as an earlier one. */
int place_fd(size_t number);
int places_empty(struct err *e);

/* Counts on for this long, from where it was or else from the start. Returns whether the count is
 * finished, and then sets *bytes. What lies too deep to be counted is `too_deep` bytes. */
bool places_count(int64_t patience_ms, uint64_t too_deep, uint64_t *bytes);
