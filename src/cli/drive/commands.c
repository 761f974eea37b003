#include "cli/command.h"

const struct command *const DRIVE_COMMANDS[] = {NULL};
