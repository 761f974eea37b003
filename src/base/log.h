/* log.h: the background programs' log, which is their stderr. */
#pragma once

/* One line with the time and the program's name. Control characters are escaped. */
void log_line(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
