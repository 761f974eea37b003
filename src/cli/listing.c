#include "cli/listing.h"

#include "cli/print.h"

void listing_print(const struct args *args, const json_t *items, const char *const heading[],
                   void (*add_row)(struct table *table, const json_t *item))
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
