#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int begin(struct exchange *x, struct err *e)
{
    const char *box = exchange_parameter(x, "box"), *scope = caller_scope(&x->caller),
               *principal = exchange_parameter(x, "principal");
    struct event_filter *filter = exchange_begin_work(x, sizeof *filter, free);
    x->items = json_array();
    *filter = (struct event_filter){.session = exchange_parameter(x, "session"),
                                    .workflow = exchange_parameter(x, "workflow"),
                                    .type = exchange_parameter(x, "type"),
                                    .principal = scope ? scope : principal,
                                    .has_until = exchange_parameter(x, "until"),
                                    .may_give_way = true};
    if (scope && principal && strcmp(scope, principal) != 0) {
        err_set(e, &ERR_FORBIDDEN, "a key sees the events of its own principal alone");
        return err_remedy(e, "Leave out the principal.");
    }
    uint64_t after = 0;
    if (exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0 ||
        exchange_flag(x, "newest", &filter->newest_first, e) < 0 ||
        exchange_moment(x, "since", &filter->since, e) < 0 ||
        exchange_moment(x, "until", &filter->until, e) < 0)
        return -1;
    filter->after = filter->newest_first ? -(int64_t)after : (int64_t)after;
    filter->box = x->cursor = box ? events_find_box(&x->caller, box, e) : NULL;
    return box && !x->cursor ? -1 : 0;
}

static int give_way(struct exchange *x)
{
    exchange_wake_in(x, 1);
    return HANDLER_WAIT;
}

static int await_more(struct exchange *x, const struct event_filter *filter)
{
    int64_t now = clock_wall_ms();
    if ((filter->box && !box_find_live(filter->box)) || (filter->has_until && filter->until <= now))
        return exchange_end_stream(x);
    if (filter->has_until)
        exchange_wake_in(x, filter->until - now);
    return HANDLER_WAIT;
}

static int follow(struct exchange *x, struct event_filter *filter, size_t batch)
{
    exchange_start_stream(x, MEDIA_LINES);
    bell_listen(&events_added, &x->listener, &x->peer->task);
    while (exchange_has_room(x)) {
        AUTO_JSON json_t *events = store_next_events(filter, batch);
        for (size_t i = 0; i < json_array_size(events); i++)
            exchange_write_line(x, json_incref(json_array_get(events, i)));
        if (filter->gave_way)
            return give_way(x);
        if (json_array_size(events) < batch)
            return await_more(x, filter);
    }
    return HANDLER_WAIT;
}

/* One event beyond the page shows that there is another. */
static int fill_page(struct exchange *x, struct event_filter *filter, size_t limit)
{
    AUTO_JSON json_t *events = store_next_events(filter, limit + 1 - json_array_size(x->items));
    json_array_extend(x->items, events);
    if (filter->gave_way)
        return give_way(x);
    bool has_more = json_array_remove(x->items, limit) == 0;
    AUTO_FREE char *next =
        mem_format("%" PRId64, json_integer_at(json_array_get(x->items, limit - 1), "seq"));
    return exchange_reply_page(x, json_incref(x->items), has_more ? next : NULL);
}

int api_list_events(struct exchange *x, struct err *e)
{
    bool following = false;
    uint64_t limit;
    if (exchange_flag(x, "follow", &following, e) < 0 || exchange_page_size(x, &limit, e) < 0 ||
        (exchange_begins(x) && begin(x, e) < 0))
        return -1;
    if (following && ((const struct event_filter *)x->work)->newest_first) {
        err_set(e, &ERR_INVALID, "a stream of events cannot start with the newest");
        return err_remedy(e, "Read a page with `newest`, then follow `after` its first event.");
    }
    return (following ? follow : fill_page)(x, x->work, limit);
}
