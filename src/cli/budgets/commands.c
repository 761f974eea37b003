#include "cli/command.h"

const struct command *const BUDGET_COMMANDS[] = {NULL};
