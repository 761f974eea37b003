/* numb_terminal.h: the terminals of older gVisors, which send no signal for ^C or a new size.
 *
 * Only a member of its session can ask which group is in the foreground. So the supervisor leads
 * that session instead of the command, and passes on the signals that the guest sends it. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

bool terminals_are_numb(void);

/* For the guest. How many of these bytes may be written to the master; if none, the first stands
 * for *signal_number. */
size_t numb_terminal_plain_bytes(int master, struct slice typed, int *signal_number);

/* For the supervisor, before it starts the command and once that runs. Sets errno. */
int numb_terminal_take(int slave);
void numb_terminal_serve(pid_t command);
/* When the command has ended. Does nothing if there is no terminal. */
void numb_terminal_hang_up(void);
/* For the command, in place of a session of its own. Returns 0 if there is no such terminal. */
int numb_terminal_enter(void);
