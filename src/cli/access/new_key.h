/* new_key.h: making a key from a command line. The daemon keeps nothing of anyone's environment, so
 * a key is given its maker's mirrors, proxies and secrets now. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"

#define KEY_OPTIONS                                                                                \
    (OPTION(OPT_KEY_NAME) | OPTION(OPT_KEY_PROFILE) | OPTION(OPT_EXPIRES) |                        \
     OPTION(OPT_MAX_BOXES) | OPTION(OPT_RATE) | OPTION(OPT_ALLOW) | OPTION(OPT_SECRET) |           \
     OPTION(OPT_CA) | OPTION(OPT_POLICY) | OPTION(OPT_JSON))

/* Takes request, a KeyRequest with the defaults, and returns the Key with its text. */
json_t *new_key_create(const struct args *args, json_t *request, struct conn *conn, struct err *e);
