/* signals.h: undoing what a parent did to our signals. */
#pragma once

/* Gives every signal its default action. For a process with one thread; safe after fork(). */
void signals_restore_defaults(void);
