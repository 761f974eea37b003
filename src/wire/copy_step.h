/* copy_step.h: the guest as a command in a box of `hutch image build`, which may have no other.
 *   COPY_STEP get PATTERN...           writes tree/gather.h's stream
 *   COPY_STEP put PLACE OWNER MODE     reads it. PLACE is absolute; OWNER and MODE may be empty.
 *   COPY_STEP mkdir PATH USER          for WORKDIR; USER may be empty
 * It has only the rights of any command. It reports a failure on stderr, as a msg.h message. */
#pragma once

#include "wire/guest.h"

#define COPY_STEP_PROGRAM GUEST_RUNTIME_DIR "/guest"
#define COPY_STEP_OPTION "--copy-step"
