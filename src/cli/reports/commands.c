#include "cli/command.h"

const struct command *const REPORT_COMMANDS[] = {NULL};
