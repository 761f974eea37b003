/* sudo_terminal.h: a terminal of its own for an interactive sudo. A terminal controls only one
 * session, so the command gets a new one, for job control and /dev/tty, and the client relays. */
#pragma once

#include "base/buf.h"

#include <poll.h>
#include <termios.h>

enum { SUDO_TERMINAL_POLLS = 2 };

struct sudo_terminal {
    int master, slave; /* -1 when there is no relay */
    bool input_ended;
    struct termios callers_modes;
    struct buf typed;
};

/* Starts a relay if the caller is in the foreground with stdin and stdout on a terminal. */
void sudo_terminal_open(struct sudo_terminal *t);
void sudo_terminal_copy_size(const struct sudo_terminal *t);
/* Says what to wait for, and then acts on what poll() found. */
void sudo_terminal_prepare(const struct sudo_terminal *t, struct pollfd polls[SUDO_TERMINAL_POLLS]);
void sudo_terminal_relay(struct sudo_terminal *t, const struct pollfd polls[SUDO_TERMINAL_POLLS]);
/* Shows the rest of the output and restores the caller's terminal. */
void sudo_terminal_close(struct sudo_terminal *t);
