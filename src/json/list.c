#include "json/list.h"

#include "base/mem.h"

#include <string.h>

enum { SUMMARY_ITEMS = 4 };

bool list_has(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

bool list_has_text(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(list_text(list, i), text) == 0)
            return true;
    return false;
}

void list_add(json_t *list, json_t *item)
{
    if (!list_has(list, item))
        json_array_append(list, item);
    json_decref(item);
}

const char *list_text(const json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

void list_summarise(struct buf *out, const json_t *list)
{
    size_t count = json_array_size(list);
    for (size_t i = 0; i < min_u64(count, SUMMARY_ITEMS); i++)
        buf_printf(out, "%s%s", i ? ", " : "", list_text(list, i));
    if (count > SUMMARY_ITEMS)
        buf_printf(out, " and %zu more", count - SUMMARY_ITEMS);
}
