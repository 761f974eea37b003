/* copy_step.h: the command that wire/copy_step.h describes. */
#pragma once

#include "wire/copy_step.h"

/* words follow COPY_STEP_OPTION, and are ended by NULL. Returns the exit status. */
int copy_step_main(char **words);
