/* passport.h: the part of a SNAPSHOT with processes that goes into an archive. It names nothing of
 * this installation or this host, and grants nothing. */
#pragma once

#include "json/json.h"

json_t *passport_make(const json_t *snapshot);
/* Adds its members to a draft. It is hostile, so each is checked, and any others are dropped. */
int passport_read(const json_t *passport, json_t *snapshot, struct err *e);
