#include "cli/command.h"

const struct command *const TIMELINE_COMMANDS[] = {NULL};
