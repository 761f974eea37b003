#include "gate/inspect/scrub.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

struct needle {
    uint8_t *text;
    size_t len;
    uint16_t *border; /* for each length: the longest proper prefix that is also a suffix */
    size_t matched;   /* how much of the text the stream ends with */

    uint8_t lowest; /* a byte below this is white space or a control that the text lacks */
    /* How many bytes ago the text's first two were seen, first and last; 0 if too long ago. */
    size_t first_start, last_start;
    bool after_first_byte;
};
_Static_assert(SCRUB_MOST <= UINT16_MAX, "a border must fit");

/* One step of Knuth, Morris and Pratt's search. */
static size_t extend(const struct needle *needle, size_t matched, uint8_t next)
{
    while (matched && needle->text[matched] != next)
        matched = needle->border[matched];
    return matched + (needle->text[matched] == next);
}

void scrub_add(struct scrubber *scrubber, struct slice text)
{
    text.len = min_u64(text.len, SCRUB_MOST);
    if (text.len < SCRUB_LEAST)
        return;
    for (size_t i = 0; i < scrubber->count; i++) {
        const struct needle *known = &scrubber->needles[i];
        if (known->len == text.len && memcmp(known->text, text.ptr, text.len) == 0)
            return;
    }
    struct needle needle = {
        .text = memcpy(mem_zalloc(text.len), text.ptr, text.len),
        .len = text.len,
        .border = mem_zalloc((text.len + 1) * sizeof *needle.border),
        .lowest = ' ' + 1,
    };
    for (size_t i = 0; i < text.len; i++)
        needle.lowest = (uint8_t)min_u64(needle.lowest, text.ptr[i]);
    for (size_t i = 1; i < text.len; i++)
        needle.border[i + 1] = (uint16_t)extend(&needle, needle.border[i], text.ptr[i]);
    scrubber->needles = mem_resize(scrubber->needles, scrubber->count + 1, sizeof needle);
    scrubber->needles[scrubber->count++] = needle;
}

static void drop_needle(struct needle *needle)
{
    free(needle->text);
    free(needle->border);
}

void scrub_keep_first(struct scrubber *scrubber, size_t count)
{
    for (size_t i = scrubber->count; i > count; i--) {
        if (scrubber->needles[i - 1].matched)
            continue;
        drop_needle(&scrubber->needles[i - 1]);
        scrubber->needles[i - 1] = scrubber->needles[--scrubber->count];
    }
}

/* With nothing matched before `from`: a place such that no match, whole or cut off by the end of
 * `in`, begins between the two. */
static size_t skip_ahead(const struct needle *needle, struct slice in, size_t from)
{
    const uint8_t *found = memchr(in.ptr + from, needle->text[0], in.len - from);
    if (!found)
        return in.len;
    from = (size_t)(found - in.ptr);
    if (in.len - from < needle->len)
        return from;
    found = memmem(found, in.len - from, needle->text, needle->len);
    return found ? (size_t)(found - in.ptr) : in.len - needle->len + 1;
}

/* Masks each match that ends in `in`, of which `copy` has a copy after the `carried` bytes that
 * came before it. Matches may overlap, and no byte is masked twice. */
static bool mask_matches(const struct needle *needle, size_t *matched, struct slice in,
                         uint8_t *copy, size_t carried)
{
    size_t state = *matched, masked_to = 0;
    for (size_t at = 0; at < in.len;) {
        if (state == 0 && (at = skip_ahead(needle, in, at)) == in.len)
            break;
        state = extend(needle, state, in.ptr[at++]);
        if (state < needle->len)
            continue;
        size_t end = carried + at, len = min_u64(needle->len, end - masked_to);
        memset(copy + end - len, SCRUB_MASK, len);
        masked_to = end;
        state = needle->border[state];
    }
    *matched = state;
    return masked_to > 0;
}

/* How many bytes at the stream's end could begin the text, judging by its first two alone. The
 * exact number would tell a box that has a guess echoed how much of the guess is right. */
static size_t count_suspect(struct needle *needle, struct slice in)
{
    size_t first = needle->first_start, last = needle->last_start, at = 0;
    bool after_first_byte = needle->after_first_byte;
    if (in.len >= needle->len) {
        at = in.len - needle->len + 1;
        first = last = 0;
        after_first_byte = false;
    }
    for (; at < in.len; at++) {
        uint8_t c = in.ptr[at];
        if (last && c >= needle->lowest && last + 1 < needle->len)
            first++, last++;
        else
            first = last = 0;
        if (after_first_byte && c == needle->text[1]) {
            last = 2;
            first = max_u64(first, last);
        }
        after_first_byte = c == needle->text[0];
    }
    needle->first_start = first;
    needle->last_start = last;
    needle->after_first_byte = after_first_byte;
    return first ? min_u64(first, needle->len - 1) : after_first_byte;
}

bool scrub_flush(struct scrubber *scrubber, struct buf *out)
{
    if (!buf_append(out, scrubber->held.data, scrubber->held.len))
        return false;
    buf_consume(&scrubber->held, scrubber->held.len);
    return true;
}

bool scrub_feed(struct scrubber *scrubber, struct slice in, struct buf *out)
{
    size_t carried = scrubber->held.len, hold = 0;
    uint8_t *copy = buf_reserve(out, carried + in.len);
    if (!copy)
        return false;
    scrub_flush(scrubber, out);
    buf_append(out, in.ptr, in.len);
    for (size_t i = 0; i < scrubber->count; i++) {
        struct needle *needle = &scrubber->needles[i];
        scrubber->has_masked |= mask_matches(needle, &needle->matched, in, copy, carried);
        hold = max_u64(hold, min_u64(count_suspect(needle, in), carried + in.len));
    }
    out->len -= hold;
    scrubber->held.max = SCRUB_MOST;
    return !hold || buf_append(&scrubber->held, out->data + out->len, hold);
}

bool scrub_finds(const struct scrubber *scrubber, struct slice text)
{
    for (size_t i = 0; i < scrubber->count; i++) {
        const struct needle *needle = &scrubber->needles[i];
        if (text.len >= needle->len && memmem(text.ptr, text.len, needle->text, needle->len))
            return true;
    }
    return false;
}

void scrub_whole(struct scrubber *scrubber, struct slice text, uint8_t *copy)
{
    for (size_t i = 0; i < scrubber->count; i++) {
        size_t matched = 0;
        scrubber->has_masked |= mask_matches(&scrubber->needles[i], &matched, text, copy, 0);
    }
}

void scrub_free(struct scrubber *scrubber)
{
    for (size_t i = 0; i < scrubber->count; i++)
        drop_needle(&scrubber->needles[i]);
    free(scrubber->needles);
    buf_free(&scrubber->held);
    *scrubber = (struct scrubber){0};
}
