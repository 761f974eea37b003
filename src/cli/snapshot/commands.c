#include "cli/command.h"

const struct command *const SNAPSHOT_COMMANDS[] = {NULL};
