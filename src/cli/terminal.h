/* terminal.h: the caller's terminal, which a box never holds, and the way of a box's bytes to our
 * stdout and stderr. Any thread may call these. */
#pragma once

#include "json/json.h"

/* The API's Terminal: our size, or 24 by 80. */
json_t *terminal_size(void);
/* False while stdin is our controlling terminal and another job has it. */
bool terminal_is_ours(void);
/* Puts stdin in raw mode, if it is a terminal, it is ours and it has not been restored. */
void terminal_make_raw(void);
/* Turns stdin's echo off until terminal_restore(). False if it cannot. */
bool terminal_hide_typing(void);
/* Discards what has been typed and not read, and returns whether that held a whole line. */
bool terminal_drop_typing(void);
/* Writes a box's bytes to stdout or stderr: exactly, or to a terminal through clipboard.h. */
int terminal_write(int fd, struct slice bytes, struct err *e);
/* A line of our own on stderr, with a bell, between two writes of a box's. It is not escaped. */
void terminal_notify(const char *text);
/* Gives this thread the screen, blank and in its plain modes. Until terminal_give_back(), whatever
 * else would write to it waits. False once it has been restored. */
bool terminal_borrow(void);
void terminal_give_back(void);
/* Undoes raw mode and the modes that a box left on. After a stream that was cut short, it also
 * resets colours and margins. Nothing more of a box's reaches the terminal afterwards. */
void terminal_restore(bool cut_short);
/* The same for a stream cut short, then ends the process by this signal, as a shell expects of a
 * program that was interrupted. Safe in a signal handler. */
__attribute__((noreturn)) void terminal_restore_and_die(int signal_number);
