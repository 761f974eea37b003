/* setup.h: from an agent's row and the command line to a box and the command to run in it. */
#pragma once

#include "cli/agent/login.h"

/* Start one zeroed, but for the first three. */
struct setup {
    const char *name;
    const json_t *row;
    struct conn *conn;
    struct args args; /* the caller's options, with our defaults */
    char *repository, *program;
    struct login login;
    json_t *values; /* for rows_expand() */
    struct new_box plan;
    json_t *command;
};

#define AUTO_SETUP __attribute__((cleanup(setup_free)))

int setup_prepare(struct setup *s, const struct args *args, struct err *e);
void setup_free(struct setup *s);
