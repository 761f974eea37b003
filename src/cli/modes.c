#include "cli/modes.h"

#include "base/mem.h"

enum { ESC = 0x1b };

/* DEC private modes, set by `CSI ? number h` and reset by `CSI ? number l`. */
static const struct {
    unsigned number;
    bool normally_set;
} PRIVATE_MODES[] = {
    {2026, false},                               /* synchronised output */
    {1049, false}, {1047, false}, {47, false},   /* alternate screen */
    {9, false},    {1000, false}, {1002, false}, /* mouse */
    {1003, false}, {1005, false}, {1006, false},
    {1015, false}, {1016, false}, {1004, false}, /* focus reports */
    {2004, false},                               /* bracketed paste */
    {1, false},                                  /* cursor keys */
    {5, false},                                  /* reverse video */
    {7, true},                                   /* wrapping */
    {25, true},                                  /* cursor */
};

enum { KEYPAD = ARRAY_LEN(PRIVATE_MODES), OTHER_KEYS };

static void note(struct modes *m, size_t bit, bool changed)
{
    m->changed = (m->changed & ~(1U << bit)) | (unsigned)changed << bit;
}

static void take_private_modes(struct modes *m, struct slice numbers, bool set)
{
    while (numbers.len) {
        struct slice digits;
        uint64_t number = 0;
        slice_split(&numbers, ';', &digits);
        slice_to_u64(digits, &number);
        for (size_t i = 0; i < ARRAY_LEN(PRIVATE_MODES); i++)
            if (PRIVATE_MODES[i].number == number)
                note(m, i, set != PRIVATE_MODES[i].normally_set);
    }
}

static void take_sequence(struct modes *m, uint8_t final)
{
    struct slice rest = slice_of(m->sequence, m->len), marker, resource;
    if (!slice_take(&rest, 1, &marker))
        return;
    if (slice_equals(marker, "?") && (final == 'h' || final == 'l')) {
        take_private_modes(m, rest, final == 'h');
    } else if (slice_equals(marker, ">") && final == 'm') {
        slice_split(&rest, ';', &resource);
        if (slice_equals(resource, "4"))
            note(m, OTHER_KEYS, rest.len && !slice_equals(rest, "0"));
    } else if (slice_equals(marker, ">") && final == 'u') {
        m->keyboard_depth++;
    } else if (slice_equals(marker, "<") && final == 'u') {
        uint64_t count = 1;
        slice_to_u64(rest, &count);
        m->keyboard_depth -= (unsigned)min_u64(count, m->keyboard_depth);
    }
}

static void take_byte(struct modes *m, uint8_t byte)
{
    if (byte == ESC) {
        m->state = MODES_ESCAPE;
    } else if (m->state == MODES_ESCAPE) {
        if (byte == '=' || byte == '>')
            note(m, KEYPAD, byte == '=');
        m->state = byte == '[' ? MODES_SEQUENCE : MODES_TEXT;
        m->len = 0;
    } else if (m->state == MODES_SEQUENCE && byte >= '@') {
        take_sequence(m, byte);
        m->state = MODES_TEXT;
    } else if (m->state == MODES_SEQUENCE && byte >= ' ' && m->len < sizeof m->sequence) {
        m->sequence[m->len++] = (char)byte;
    }
}

void modes_watch(struct modes *m, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        take_byte(m, bytes.ptr[i]);
}

static void put_private_modes(const struct modes *m, bool as_normal, struct buf *out)
{
    for (size_t i = 0; i < ARRAY_LEN(PRIVATE_MODES); i++)
        if (m->changed & 1U << i)
            buf_printf(out, "\033[?%u%c", PRIVATE_MODES[i].number,
                       PRIVATE_MODES[i].normally_set == as_normal ? 'h' : 'l');
}

void modes_put_pause(const struct modes *m, struct buf *out)
{
    put_private_modes(m, true, out);
    if (m->keyboard_depth)
        buf_printf(out, "\033[>0u");
}

void modes_put_resume(const struct modes *m, struct buf *out)
{
    if (m->keyboard_depth)
        buf_printf(out, "\033[<u");
    put_private_modes(m, false, out);
}

void modes_put_undo(const struct modes *m, struct buf *out)
{
    if (m->keyboard_depth)
        buf_printf(out, "\033[<%uu", m->keyboard_depth);
    put_private_modes(m, true, out);
    if (m->changed & 1U << KEYPAD)
        buf_printf(out, "\033>");
    if (m->changed & 1U << OTHER_KEYS)
        buf_printf(out, "\033[>4m");
}
