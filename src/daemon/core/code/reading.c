#include "daemon/core/code/reading.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/core/code/code.h"
#include "wire/frame.h"

#include <string.h>

enum { BUSY = 256 * 1024, ITEM_WEIGHT = 256, LAST_WORDS = 300 };
/* Three bytes of JSON can take a few hundred once they are parsed. */
enum { MOST_VALUES = 250000 };

void reading_init(struct reading *r)
{
    *r = (struct reading){.items = json_array(), .last_words.max = LAST_WORDS};
    random_hex(r->nonce, sizeof r->nonce);
    r->lanes[0].pending.max = r->lanes[1].pending.max = CELL_MAX_PAYLOAD + 2 * FRAME_MAX_DATA;
}

void reading_free(struct reading *r)
{
    buf_free(&r->lanes[0].pending);
    buf_free(&r->lanes[1].pending);
    buf_free(&r->last_words);
    json_decref(r->items);
}

void reading_say(struct reading *r, json_t *item)
{
    r->has_error = r->has_error || strcmp(json_text_at(item, "type", ""), "error") == 0;
    r->weight += ITEM_WEIGHT;
    json_array_append_new(r->items, item);
}

static void say_text(struct reading *r, enum guest_lane lane, struct slice text)
{
    r->weight += text.len;
    reading_say(r, json_pack("{s:s,s:o}", "type", lane == GUEST_LANE_STDOUT ? "stdout" : "stderr",
                             "text", json_lossy(text)));
}

static void say_error(struct reading *r, const char *name, const char *value, const char *traceback)
{
    reading_say(r, json_pack("{s:s,s:s,s:s,s:s}", "type", "error", "name", name, "value", value,
                             "traceback", traceback));
}

static void hear(struct reading *r, struct slice payload)
{
    if (json_count_values(payload) > MOST_VALUES) {
        say_error(r, "ResultTooLarge",
                  "A result can hold at most 250,000 values. Write it to a file instead.", "");
        return;
    }
    AUTO_JSON json_t *said = json_parse(payload, &(struct err){0});
    const char *type = json_text_at(said, "type", "");
    json_t *data = json_object_get(said, "data");
    r->weight += payload.len;
    if (strcmp(type, "result") == 0 && json_is_object(data))
        reading_say(r, json_pack("{s:s,s:b,s:O}", "type", "result", "main",
                                 json_is_true(json_object_get(said, "main")), "data", data));
    else if (strcmp(type, "error") == 0)
        say_error(r, json_text_at(said, "name", ""), json_text_at(said, "value", ""),
                  json_text_at(said, "traceback", ""));
    else
        say_error(r, "BadResult", "A result was garbled, perhaps by other output at the same time.",
                  "");
}

static void take_parts(struct reading *r, enum guest_lane lane)
{
    typeof(r->lanes[0]) *l = &r->lanes[lane];
    struct slice rest = buf_slice(&l->pending), content;
    for (enum cell_part part; !l->has_ended && (part = cell_take(&rest, r->nonce, &content));) {
        if (part == CELL_BEGINS)
            l->has_begun = true;
        else if (!l->has_begun && lane == GUEST_LANE_STDERR)
            buf_append(&r->last_words, content.ptr,
                       min_u64(content.len, LAST_WORDS - r->last_words.len));
        else if (l->has_begun && part == CELL_TEXT)
            say_text(r, lane, content);
        else if (l->has_begun && part == CELL_SAYS)
            hear(r, content);
        l->has_ended = l->has_begun && part == CELL_ENDS;
    }
    buf_consume(&l->pending, l->pending.len - (l->has_ended ? 0 : rest.len));
}

void reading_add(struct reading *r, enum guest_lane lane, struct slice bytes)
{
    typeof(r->lanes[0]) *l = &r->lanes[lane];
    struct slice skipped;
    if (l->is_skipping)
        l->is_skipping = !slice_split(&bytes, '\n', &skipped);
    /* Searching a long payload again for each piece would take quadratic time. */
    bool may_be_whole =
        l->pending.len < FRAME_MAX_DATA || (bytes.len && memchr(bytes.ptr, '\n', bytes.len));
    buf_append(&l->pending, bytes.ptr, bytes.len);
    if (may_be_whole)
        take_parts(r, lane);
    if (l->pending.len > CELL_MAX_PAYLOAD) {
        say_error(r, "ResultTooLarge",
                  "A result can be at most 16 MiB. Write it to a file instead.", "");
        buf_free(&l->pending);
        l->is_skipping = true;
    }
}

void reading_flush(struct reading *r)
{
    for (enum guest_lane lane = GUEST_LANE_STDOUT; lane <= GUEST_LANE_STDERR; lane++) {
        struct buf *pending = &r->lanes[lane].pending;
        if (r->lanes[lane].has_begun && pending->len && pending->data[0] != CELL_MARK)
            say_text(r, lane, buf_slice(pending));
        buf_free(pending);
    }
}

json_t *reading_take(struct reading *r)
{
    json_t *item = json_incref(json_array_get(r->items, 0));
    json_array_remove(r->items, 0);
    if (!json_array_size(r->items))
        r->weight = 0;
    return item;
}

void reading_discard(struct reading *r)
{
    json_array_clear(r->items);
    r->weight = 0;
}

bool reading_has_room(const struct reading *r)
{
    return r->weight < BUSY;
}

bool reading_has_begun(const struct reading *r)
{
    return r->lanes[GUEST_LANE_STDOUT].has_begun;
}

bool reading_is_over(const struct reading *r)
{
    return r->lanes[0].has_ended && r->lanes[1].has_ended;
}

const char *reading_last_words(struct reading *r)
{
    r->last_words.len = text_without_line_end(buf_slice(&r->last_words)).len;
    return buf_str(&r->last_words);
}
