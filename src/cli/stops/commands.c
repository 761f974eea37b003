#include "cli/command.h"

const struct command *const STOP_COMMANDS[] = {NULL};
