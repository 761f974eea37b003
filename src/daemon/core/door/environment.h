/* environment.h: the variables that a box's door gives to its commands, and those that it keeps
 * out. */
#pragma once

#include "daemon/core/box.h"

/* What a command in a persistent shell was given. */
struct shell_note {
    char key[136]; /* empty for any other command */
    uint64_t env_version;
};

/* Refuses a guest message with a variable that holds the value of one of these secrets. */
int environment_check(const struct grants *grants, struct slice fields, struct err *e);
/* The same for all that a new box is asked to start with. */
int environment_check_request(const struct grants *grants, const struct box_request *request,
                              struct err *e);
/* Fails if a secret is named as one of a box's own variables, whose value is in the box already. */
int environment_check_names(const struct grants *grants, const json_t *own_env, struct err *e);
/* Appends the door's variables, and then the command's own fields, which so win. */
int environment_add(struct door *door, const struct command *command, struct buf *fields,
                    struct shell_note *note, struct err *e);
/* The shell has saved its state after that command. */
void environment_note_shell(struct door *door, const struct shell_note *note);
