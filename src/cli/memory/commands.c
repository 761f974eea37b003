#include "cli/command.h"

const struct command *const MEMORY_COMMANDS[] = {NULL};
