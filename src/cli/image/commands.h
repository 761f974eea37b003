/* commands.h: between the actions of `hutch image`. */
#pragma once

#include "cli/command.h"
#include "wire/image_name.h"

extern const struct command COMMAND_IMAGE_LS, COMMAND_IMAGE_RM, COMMAND_IMAGE_PRUNE;

struct short_id {
    char text[IMAGE_SHORT_ID + 1];
};
struct short_id image_short_id(const char *id);
/* An operand that must not be empty, since it would then name another route. */
int image_check_operand(const char *name, struct err *e);
