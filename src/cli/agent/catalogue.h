/* catalogue.h: the agents that are built in, and those of HUTCH_HOME/agents.yaml. */
#pragma once

#include "json/json.h"

/* Every row by name. The user's replace the built-in ones whole. */
json_t *catalogue_read(struct err *e);
/* Borrows from rows. */
const json_t *catalogue_find(json_t *rows, const char *name, struct err *e);
/* The user's file, which need not exist, for the caller to free. */
char *catalogue_path(struct err *e);
