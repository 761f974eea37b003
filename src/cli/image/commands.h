/* commands.h: between the actions of `hutch image`. */
#pragma once

#include "cli/command.h"
#include "wire/image_name.h"

extern const struct command COMMAND_IMAGE_LS, COMMAND_IMAGE_RM, COMMAND_IMAGE_PRUNE;

struct short_id {
    char text[IMAGE_SHORT_ID + 1];
};
struct short_id image_short_id(const char *id);
/* A name or an id. */
int image_check_operand(const char *name, struct err *e);
