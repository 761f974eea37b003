/* GET /v2/sandboxes */
#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "wire/url.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct filter {
    json_t *metadata;
    const char *states, *template, *after;
    int64_t started_after;
    bool is_ascending;
};

/* Its text sorts by the start and then the id, and is a page's token. */
struct place {
    char text[64];
    const struct box *box;
};

/* Each part is encoded twice within the parameter. */
static char *decode_twice(struct slice text)
{
    AUTO_BUF struct buf once = {.max = HTTP_MAX_HEAD};
    AUTO_BUF struct buf twice = {.max = HTTP_MAX_HEAD};
    return url_decode(&once, text, true) && url_decode(&twice, buf_slice(&once), false)
               ? slice_dup(buf_slice(&twice))
               : NULL;
}

static int read_metadata(const char *text, json_t *metadata, struct err *e)
{
    for (struct slice rest = slice_str(text), name, value;
         url_next_parameter(&rest, &name, &value);) {
        AUTO_FREE char *key = decode_twice(name);
        AUTO_FREE char *wanted = decode_twice(value);
        if (!key || !wanted || json_object_set_new(metadata, key, json_string(wanted)) < 0)
            return err_set(e, &ERR_INVALID,
                           "the parameter 'metadata' must be encoded KEY=VALUE pairs");
    }
    return 0;
}

static int read_time(const char *text, int64_t *ms, struct err *e)
{
    struct tm time = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    *ms = rest ? SECONDS(timegm(&time)) : 0;
    if (rest && *rest == '.') {
        for (int weight = 100; *++rest >= '0' && *rest <= '9'; weight /= 10)
            *ms += (int64_t)(*rest - '0') * weight;
    }
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    *ms -= SECONDS(zone.tm_gmtoff);
    if (rest && !*rest)
        return 0;
    return err_set(e, &ERR_INVALID, "the parameter 'startedAfter' must be an RFC 3339 time");
}

static int read_filter(const struct exchange *x, struct filter *f, struct err *e)
{
    const char *metadata = exchange_parameter(x, "metadata"),
               *order = exchange_parameter(x, "order");
    const char *started_after = exchange_parameter(x, "startedAfter");
    f->states = exchange_parameter(x, "state");
    f->template = exchange_parameter(x, "template");
    f->after = exchange_parameter(x, "nextToken");
    f->is_ascending = order && strcmp(order, "asc") == 0;
    if (order && !f->is_ascending && strcmp(order, "desc") != 0)
        return err_set(e, &ERR_INVALID, "the parameter 'order' must be asc or desc");
    for (struct slice rest = slice_str(f->states ? f->states : ""), state; rest.len;) {
        slice_split(&rest, ',', &state);
        if (!slice_equals(state, "running") && !slice_equals(state, "paused"))
            return err_set(e, &ERR_INVALID, "the parameter 'state' must list running or paused");
    }
    if (started_after && read_time(started_after, &f->started_after, e) < 0)
        return -1;
    return metadata ? read_metadata(metadata, f->metadata, e) : 0;
}

static bool matches(const struct filter *f, const struct place *place)
{
    const struct box *box = place->box;
    const char *name;
    const json_t *value;
    json_object_foreach (f->metadata, name, value)
        if (!json_equal(value, json_object_get(json_object_get(box->settings, "labels"), name)))
            return false;
    int order = f->after ? strcmp(place->text, f->after) : 0;
    return (!f->after || (f->is_ascending ? order > 0 : order < 0)) &&
           box->created_at >= f->started_after &&
           (!f->template || strcmp(f->template, sandbox_label(box, SANDBOX_TEMPLATE)) == 0) &&
           (!f->states || !*f->states ||
            text_list_has(slice_str(f->states), ',',
                          sandbox_is_paused(box) ? "paused" : "running"));
}

static int by_place(const void *a, const void *b)
{
    return strcmp(((const struct place *)a)->text, ((const struct place *)b)->text);
}

int e2b_list(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *metadata = json_object();
    struct filter filter = {.metadata = metadata};
    uint64_t limit;
    if (read_filter(x, &filter, e) < 0 || exchange_page_size(x, &limit, e) < 0)
        return -1;
    size_t count = 0;
    AUTO_FREE struct place *places = mem_zalloc(sizeof *places);
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        if (!caller_sees_box(&x->caller, box) || !sandbox_is_one(box) || !box->created ||
            box->reason)
            continue;
        places[count].box = box;
        snprintf(places[count].text, sizeof places->text, "%016" PRId64 "-%s", box->created_at,
                 box->id);
        if (matches(&filter, &places[count]))
            places = mem_resize(places, ++count + 1, sizeof *places);
    }
    qsort(places, count, sizeof *places, by_place);
    json_t *page = json_array();
    for (size_t i = 0; i < min_u64(count, limit); i++) {
        const struct place *place = &places[filter.is_ascending ? i : count - 1 - i];
        json_array_append_new(page, sandbox_describe(place->box));
        if (i + 1 == limit && count > limit)
            exchange_add_header(x, "X-Next-Token", place->text);
    }
    return exchange_reply(x, 200, page);
}
