#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/events.h"

#include <inttypes.h>

static int begin(struct exchange *x, struct err *e)
{
    uint64_t after = 0;
    if (exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    x->position = (int64_t)after;
    const char *box = exchange_parameter(x, "box");
    x->cursor = box ? events_find_box(&x->caller, box, e) : NULL;
    return box && !x->cursor ? -1 : 0;
}

static json_t *next_events(struct exchange *x, size_t limit)
{
    struct event_filter filter = {x->cursor,
                                  exchange_parameter(x, "session"),
                                  exchange_parameter(x, "workflow"),
                                  exchange_parameter(x, "type"),
                                  caller_scope(&x->caller),
                                  x->position};
    json_t *events = store_next_events(&filter, limit);
    x->position = filter.after;
    return events;
}

static int follow(struct exchange *x, size_t batch)
{
    exchange_start_stream(x, MEDIA_LINES);
    bell_listen(&events_added, &x->listener, &x->peer->task);
    while (exchange_has_room(x)) {
        AUTO_JSON json_t *events = next_events(x, batch);
        for (size_t i = 0; i < json_array_size(events); i++)
            exchange_write_line(x, json_incref(json_array_get(events, i)));
        if (json_array_size(events) < batch)
            return x->cursor && !box_find_live(x->cursor) ? exchange_end_stream(x) : HANDLER_WAIT;
    }
    return HANDLER_WAIT;
}

int api_list_events(struct exchange *x, struct err *e)
{
    bool following = false;
    uint64_t limit;
    if (exchange_flag(x, "follow", &following, e) < 0 || exchange_page_size(x, &limit, e) < 0 ||
        (exchange_begins(x) && begin(x, e) < 0))
        return -1;
    if (following)
        return follow(x, limit);
    json_t *events = next_events(x, limit);
    AUTO_FREE char *next = mem_format("%" PRId64, x->position);
    AUTO_JSON json_t *beyond = next_events(x, 1);
    return exchange_reply_page(x, events, json_array_size(beyond) ? next : NULL);
}
