/* secrets.h: the values of secrets that only the caller can get. No error here quotes one. */
#pragma once

#include "cli/grants.h"
#include "cli/local_policy.h"
#include "cli/minters.h"

/* With room for a line end. */
enum { SECRET_MAX_INPUT = LAUNCHER_MAX_VALUE + 2 };

/* A JSON string, if the bytes can be a secret. `origin` is for errors. */
json_t *secret_from_bytes(struct slice bytes, const char *origin, struct err *e);
/* For each secret of p's revision: adds its value to the request, or its command to `minters`.
 * Refuses a value that the box could read anyway, through `grants` or the request's env. */
int secrets_supply(const struct local_policy *p, const struct grants *grants, json_t *request,
                   struct minters *minters, struct err *e);
/* The same for the variable of each --secret. */
int secrets_supply_flags(const struct args *args, json_t *request, struct err *e);
