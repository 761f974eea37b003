/* toolchain.h: --toolchain, the caller's own compilers and runtimes in a `host` box. */
#pragma once

#include "cli/args.h"
#include "cli/grants.h"

/* Adds their directories to grants, and PATH and what else they need to the request's `env`, unless
 * it has those variables. Says what it found. Without the option it does nothing. */
int toolchain_add(const struct args *args, struct grants *grants, json_t *request, struct err *e);
/* Grants one more directory by the same rules, and leaves PATH alone. */
int toolchain_add_directory(const char *path, struct grants *grants, struct err *e);
