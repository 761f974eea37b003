/* listing.h: the output of a command that lists things: a table, or JSON with --json. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"
#include "cli/table.h"
#include "json/json.h"

typedef void listing_row(struct table *table, const json_t *item);

/* `heading` ends with NULL. */
void listing_print(const struct args *args, const json_t *items, const char *const heading[],
                   listing_row *add_row);
/* The same for all that a paged list has. */
int listing_show(const struct args *args, struct conn *conn, const struct buf *url,
                 const char *const heading[], listing_row *add_row, struct err *e);
