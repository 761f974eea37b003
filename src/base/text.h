/* text.h: turning arbitrary bytes into text that is safe to show or to send. */
#pragma once

#include "base/buf.h"

bool text_starts_with(const char *text, const char *prefix);
/* Compares the text alone, so both must be spelled plainly. */
bool text_path_is_within(const char *path, const char *directory);
bool text_list_has(struct slice list, char separator, const char *word);
/* Without one final LF or CRLF. */
struct slice text_without_line_end(struct slice text);
bool text_is_utf8(struct slice bytes);
size_t text_count_characters(const char *utf8);
/* Appends bytes as UTF-8, with U+FFFD for each invalid byte: at most 3 times as long. */
void text_repair_utf8(struct buf *out, struct slice bytes);
/* Appends bytes for a terminal. Control characters, direction overrides and invalid bytes become
 * \n, \t, \r or \xNN: at most 4 times as long. */
void text_escape(struct buf *out, struct slice bytes);
void text_hex_encode(struct buf *out, struct slice bytes);
void text_base64_encode(struct buf *out, struct slice bytes);
/* Accepts only the padded standard alphabet. */
bool text_base64_decode(struct buf *out, struct slice text);
