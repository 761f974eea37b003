#include "daemon/api/native/pages.h"

#include "base/mem.h"

#include <inttypes.h>

int page_reply(struct exchange *x, page_source *next, page_view *view, struct err *e)
{
    uint64_t limit, after = 0;
    if (exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    json_t *items = json_array();
    for (int64_t position = (int64_t)after;;) {
        AUTO_JSON json_t *record = next(&position);
        if (!record)
            return exchange_reply_page(x, items, NULL);
        AUTO_JSON json_t *item = view(&x->caller, record);
        if (!item)
            continue;
        if (json_array_size(items) == limit) {
            AUTO_FREE char *cursor = mem_format("%" PRId64, position - 1);
            return exchange_reply_page(x, items, cursor);
        }
        json_array_append(items, item);
    }
}
