/* admit.h: the decision on each look-up and each connection that a guest asks for. */
#pragma once

#include "gate/box.h"
#include "wire/frame.h"

/* Answers an OPEN. Returns what was wrong with the frame, or NULL. */
const char *admit(struct box *box, struct frame open);
