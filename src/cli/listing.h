/* listing.h: the output of a command that lists things: a table, or JSON with --json. */
#pragma once

#include "cli/args.h"
#include "cli/table.h"
#include "json/json.h"

/* `heading` ends with NULL. */
void listing_print(const struct args *args, const json_t *items, const char *const heading[],
                   void (*add_row)(struct table *table, const json_t *item));
