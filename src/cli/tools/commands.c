#include "cli/command.h"

const struct command *const TOOL_COMMANDS[] = {NULL};
