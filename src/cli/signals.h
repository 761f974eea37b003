/* signals.h: signals as bytes on a pipe, so that a thread can answer them with API calls. */
#pragma once

#include "base/err.h"

/* Catches INT, TERM, HUP, QUIT, WINCH and CONT, and ignores PIPE and TTIN. Returns the descriptor
 * on which each arrives as one byte. If an INT finds two earlier ones still unread, the reader is
 * stuck, and the process ends. */
int signals_catch(struct err *e);
/* The next caught signal. Blocks until there is one. */
int signals_next(int fd);
/* Gives INT, TERM, HUP and QUIT their usual effect again. */
void signals_release(void);
