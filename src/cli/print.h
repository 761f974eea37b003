/* print.h: what hutch itself says. Every argument may have come from a box, so these calls escape
 * all that they format; plain printf is for fixed text and numbers only. */
#pragma once

#include "base/err.h"
#include "json/json.h"

#include <stdio.h>

/* The status of a failure of hutch itself. */
enum { EXIT_HUTCH_FAILED = 125 };

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARN, STYLE_BAD };

/* Standard output or error could not be written; errnum says why. */
extern const struct err_kind ERR_OUTPUT;

/* Escaped text, in colour only on a terminal and without NO_COLOR. */
void print_text(FILE *to, enum style style, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Escaped text and a newline on stdout. */
void print_line(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* One line on stderr that begins with "hutch:". */
void print_note(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
void print_error(const struct err *e);
/* A note for each of an answer's `warnings`. */
void print_warnings(const json_t *answer);
/* One line of printable ASCII on stdout. */
void print_json(const json_t *value);
/* Says whether a box's output has left stderr in mid-line, so that a note starts its own. */
void print_set_mid_line(bool mid_line);
int print_flush(struct err *e);
/* Records errno as an ERR_OUTPUT. Always returns -1. */
int print_failed(struct err *e);
