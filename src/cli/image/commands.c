#include "cli/command.h"

const struct command *const IMAGE_COMMANDS[] = {NULL};
