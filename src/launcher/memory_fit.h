/* memory_fit.h: what a sandbox's memory depends on, and whether a new box has all of that. */
#pragma once

#include "launcher/launch.h"

void memory_describe(const struct launch *launch, struct saved_note *out);
/* The part that no option of a box can mend. */
int memory_check_sandbox(const struct launch *launch, const struct saved_note *saved,
                         struct err *e);
int memory_check_fit(const struct launch *launch, const struct saved_note *saved, struct err *e);
