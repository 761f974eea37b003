#include "cli/listing.h"

#include "cli/api.h"
#include "cli/print.h"

void listing_print(const struct args *args, const json_t *items, const char *const heading[],
                   listing_row *add_row)
{
    if (args_has(args, OPT_JSON)) {
        print_json(items);
        return;
    }
    struct table table = {0};
    while (heading[table.columns])
        table.columns++;
    table_add_row(&table, heading);
    for (size_t i = 0; i < json_array_size(items); i++)
        add_row(&table, json_array_get(items, i));
    table_finish(&table);
}

int listing_show(const struct args *args, struct conn *conn, const struct buf *url,
                 const char *const heading[], listing_row *add_row, struct err *e)
{
    AUTO_JSON json_t *items = api_list(conn, url, e);
    if (items)
        listing_print(args, items, heading, add_row);
    return items ? 0 : -1;
}
