#include "cli/command.h"

const struct command *const REVIEW_COMMANDS[] = {NULL};
