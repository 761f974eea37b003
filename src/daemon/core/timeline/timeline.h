/* timeline.h: keeping the events whole, and within the bounds that the manifest sets. */
#pragma once

#include "daemon/store/store.h"
#include "policy/timeline/timeline.h"

void timeline_start(void);
/* From whoever has just read the manifest, which may be NULL. It is also read each minute. */
void timeline_heed(const json_t *manifest);
const struct timeline_settings *timeline_settings(void);

/* In floods.c. */
void floods_start(void);
/* Whether the event is to be stored. If not, it has been counted, and a summary will follow. */
bool floods_admit(const struct event_row *row);
