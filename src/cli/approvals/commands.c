#include "cli/command.h"

const struct command *const APPROVAL_COMMANDS[] = {NULL};
