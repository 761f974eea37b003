/* commands.h: the commands of this folder. */
#pragma once

#include "cli/command.h"

extern const struct command COMMAND_AUDIT, COMMAND_REPLAY;
