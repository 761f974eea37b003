/* commands.h: diff and apply. */
#pragma once

#include "cli/command.h"

extern const struct command COMMAND_APPLY, COMMAND_DIFF;
