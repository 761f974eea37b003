#include "daemon/core/resident/hearing.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/resident/resident.h"

#include <string.h>

/* Three bytes of JSON can take a few hundred once they are parsed. */
enum { MOST_VALUES = 100000, KEPT_COMPLAINTS = 400 };

void hearing_init(struct hearing *h)
{
    *h = (struct hearing){.line.max = RESIDENT_MAX_ANSWER,
                          .complaints.max = 2 * (size_t)KEPT_COMPLAINTS};
}

void hearing_free(struct hearing *h)
{
    buf_free(&h->line);
    buf_free(&h->complaints);
    h->is_skipping = false;
}

bool hearing_take(struct hearing *h, struct slice *bytes, struct heard *out)
{
    struct slice part, id;
    bool is_whole = slice_split(bytes, '\n', &part);
    h->is_skipping = h->is_skipping || !buf_append(&h->line, part.ptr, part.len);
    if (!is_whole)
        return false;
    *out = (struct heard){0};
    struct slice json = buf_slice(&h->line);
    if (slice_split(&json, ' ', &id) && slice_to_str(id, out->id, sizeof out->id) &&
        !h->is_skipping && json_count_values(json) <= MOST_VALUES)
        out->answer = json_parse(json, &(struct err){0});
    if (!json_is_object(out->answer))
        json_decrefp(&out->answer);
    buf_free(&h->line);
    h->is_skipping = false;
    return true;
}

void hearing_add_complaint(struct hearing *h, struct slice bytes)
{
    size_t len = min_u64(bytes.len, KEPT_COMPLAINTS);
    buf_append(&h->complaints, bytes.ptr + bytes.len - len, len);
    buf_consume(&h->complaints, h->complaints.len - min_u64(h->complaints.len, KEPT_COMPLAINTS));
}

struct slice hearing_last_words(const struct hearing *h)
{
    struct slice rest = text_without_line_end(buf_slice(&h->complaints)), line = slice_str("");
    while (rest.len)
        slice_split(&rest, '\n', &line);
    return line;
}
