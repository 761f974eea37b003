/* anew.h: a guest that was restored from a snapshot becomes another box's. */
#pragma once

#include "base/buf.h"

/* For a HELLO with GF_ANEW, once the streams are forgotten. Adds the GF_KEEP fields to `answer`. */
void anew_begin(struct slice hello, struct buf *answer);
