/* swap.h: the moment at which a box's grants change, and the record of it. */
#pragma once

#include "daemon/core/box.h"

/* Exchanges the box's grants with *other and stores them, or fails and changes neither. */
int swap_grants(struct box *box, struct grants *other, struct err *e);
