/* log.h: the background programs' log, which is their stderr. */
#pragma once

#include "base/err.h"

/* One line with the time and the program's name. Control characters are escaped. */
void log_line(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* A failure as the CLI words it, for a person who started the program in the foreground. */
void log_failure(const struct err *e);
