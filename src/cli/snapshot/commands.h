/* commands.h: the commands for snapshots, forks and pauses that have files of their own. */
#pragma once

#include "cli/command.h"

extern const struct command COMMAND_FORK, COMMAND_SNAPSHOTS;
