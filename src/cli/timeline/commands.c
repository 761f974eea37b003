#include "cli/timeline/commands.h"

const struct command *const TIMELINE_COMMANDS[] = {&COMMAND_AUDIT, NULL};
