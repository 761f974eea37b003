#include "cli/timeline/commands.h"

const struct command *const TIMELINE_COMMANDS[] = {&COMMAND_REPLAY, &COMMAND_AUDIT, NULL};
