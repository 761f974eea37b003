#include "cli/clipboard.h"

#include "base/mem.h"

#include <ctype.h>
#include <string.h>

enum { BEL = 0x07, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f, C1_LEAD = 0xc2 };

/* A C1 control is ESC and the byte that is this much lower. */
enum { C1_SHIFT = 0x40 };

/* What follows ESC to begin DCS, SOS, PM or APC; any of them can wrap another sequence. */
#define STRING_INTRODUCERS "PX^_"

static const struct {
    uint64_t first, last;
} HARMLESS_COMMANDS[] = {
    {0, 2},                 /* titles */
    {4, 5},                 /* palette */
    {7, 8},                 /* working directory, hyperlink */
    {10, 19},               /* foreground, background and cursor colours */
    {104, 105},             /* their resets */
    {110, 119}, {133, 133}, /* prompt marks */
};

static bool is_c1(uint8_t byte)
{
    return byte >= 0x80 && byte <= 0x9f;
}

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

static void put(struct buf *out, uint8_t byte)
{
    buf_append(out, &byte, 1);
}

static bool is_harmless(struct slice command)
{
    struct slice digits;
    uint64_t number;
    slice_split(&command, ';', &digits);
    if (!slice_to_u64(digits, &number) || (digits.len > 1 && digits.ptr[0] == '0'))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(HARMLESS_COMMANDS); i++)
        if (number >= HARMLESS_COMMANDS[i].first && number <= HARMLESS_COMMANDS[i].last)
            return true;
    return false;
}

static void end_string(struct clipboard_filter *f, const char *terminator, struct buf *out)
{
    if (f->state == FILTER_COMMAND && f->command_len <= sizeof f->command &&
        is_harmless(slice_of(f->command, f->command_len))) {
        buf_printf(out, "\033]");
        buf_append(out, f->command, f->command_len);
        buf_printf(out, "%s", terminator);
    }
    f->state = FILTER_TEXT;
}

/* Returns whether `ESC final` began or ended a string. Any other sequence cuts a string short. */
static bool take_string_control(struct clipboard_filter *f, uint8_t final, struct buf *out)
{
    if (final == '\\' && f->state != FILTER_TEXT) {
        end_string(f, "\033\\", out);
    } else if (is_one_of(final, STRING_INTRODUCERS)) {
        f->state = FILTER_DROPPED_STRING;
    } else if (final != ']') {
        f->state = FILTER_TEXT;
        return false;
    } else if (f->state != FILTER_DROPPED_STRING) {
        f->state = FILTER_COMMAND;
        f->command_len = 0;
        f->maybe_text = false;
    }
    return true;
}

static void take_content(struct clipboard_filter *f, uint8_t byte, struct buf *out)
{
    if (f->state == FILTER_COMMAND && f->maybe_text && !isdigit(byte))
        f->state = FILTER_TEXT;
    f->maybe_text = false;
    if (f->state == FILTER_TEXT)
        put(out, byte);
    else if (f->command_len < sizeof f->command)
        f->command[f->command_len++] = byte;
    else
        f->command_len = sizeof f->command + 1;
}

/* Terminals obey these even between ESC and its final byte, so a held ESC stays held. */
static void take_c0(struct clipboard_filter *f, uint8_t byte, struct buf *out)
{
    if (byte == ESC) {
        f->after_escape = true;
    } else if (byte == CAN || byte == SUB) {
        f->after_escape = false;
        f->state = FILTER_TEXT;
        put(out, byte);
    } else if (f->state == FILTER_TEXT) {
        put(out, byte);
    } else if (byte == BEL && f->state == FILTER_COMMAND) {
        end_string(f, "\a", out);
    }
}

/* Outside a character it is a control to some terminals, and to us most likely binary data. */
static void take_bare_c1(struct clipboard_filter *f, uint8_t byte, struct buf *out)
{
    uint8_t final = byte - C1_SHIFT;
    if (final == '\\') {
        end_string(f, "\033\\", out);
    } else if (f->state != FILTER_TEXT) {
        return;
    } else if (final == ']') {
        take_string_control(f, final, out);
        f->maybe_text = true;
    } else if (!is_one_of(final, STRING_INTRODUCERS)) {
        put(out, byte);
    }
}

static void take_high_byte(struct clipboard_filter *f, uint8_t byte, bool after_c1_lead,
                           unsigned continuations, struct buf *out)
{
    f->after_escape = false;
    if (byte >= 0xc0) {
        f->after_c1_lead = byte == C1_LEAD;
        f->continuations = byte > 0xf4 ? 0 : byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte > C1_LEAD;
        if (!f->after_c1_lead)
            take_content(f, byte, out);
    } else if (after_c1_lead) {
        if (is_c1(byte) && take_string_control(f, byte - C1_SHIFT, out))
            return;
        take_content(f, C1_LEAD, out);
        take_content(f, byte, out);
    } else if (continuations || !is_c1(byte)) {
        f->continuations = continuations ? continuations - 1 : 0;
        take_content(f, byte, out);
    } else {
        take_bare_c1(f, byte, out);
    }
}

static void take_byte(struct clipboard_filter *f, uint8_t byte, struct buf *out)
{
    bool after_c1_lead = f->after_c1_lead;
    unsigned continuations = f->continuations;
    f->after_c1_lead = false;
    f->continuations = 0;
    if (byte > DEL) {
        take_high_byte(f, byte, after_c1_lead, continuations, out);
    } else if (byte < ' ' || byte == DEL) {
        take_c0(f, byte, out);
    } else if (!f->after_escape) {
        take_content(f, byte, out);
    } else {
        f->after_escape = false;
        if (!take_string_control(f, byte, out))
            buf_append(out, (uint8_t[]){ESC, byte}, 2);
    }
}

void clipboard_filter(struct clipboard_filter *f, struct slice bytes, struct buf *out)
{
    for (size_t i = 0; i < bytes.len; i++)
        take_byte(f, bytes.ptr[i], out);
}
