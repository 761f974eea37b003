#include "cli/review/commands.h"

const struct command *const REVIEW_COMMANDS[] = {&COMMAND_DIFF, &COMMAND_APPLY, NULL};
