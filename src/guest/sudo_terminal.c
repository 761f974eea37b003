#include "guest/sudo_terminal.h"

#include "base/fd.h"
#include "guest/plumbing.h"

#include <errno.h>
#include <unistd.h>

/* A terminal holds less than LAST_READS full reads. */
enum { READ_SIZE = 4096, LAST_READS = 256 };

void sudo_terminal_open(struct sudo_terminal *t)
{
    *t = (struct sudo_terminal){.master = -1, .slave = -1, .typed.max = READ_SIZE};
    if (!isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
        tcgetattr(STDIN_FILENO, &t->callers_modes) < 0)
        return;
    t->master = plumbing_open_terminal(&t->slave);
    if (t->master < 0)
        return;
    tcsetattr(t->slave, TCSANOW, &t->callers_modes);
    sudo_terminal_copy_size(t);
    struct termios raw = t->callers_modes;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

void sudo_terminal_copy_size(const struct sudo_terminal *t)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(t->master, TIOCSWINSZ, &size);
}

void sudo_terminal_prepare(const struct sudo_terminal *t, struct pollfd polls[SUDO_TERMINAL_POLLS])
{
    bool wants_keys = t->master >= 0 && !t->input_ended && !t->typed.len;
    polls[0] = (struct pollfd){.fd = wants_keys ? STDIN_FILENO : -1, .events = POLLIN};
    polls[1] = (struct pollfd){.fd = t->master, .events = t->typed.len ? POLLIN | POLLOUT : POLLIN};
}

static bool show_output(const struct sudo_terminal *t)
{
    uint8_t bytes[READ_SIZE];
    ssize_t n = read(t->master, bytes, sizeof bytes);
    return n > 0 && fd_write_all(STDOUT_FILENO, bytes, (size_t)n) == 0;
}

void sudo_terminal_relay(struct sudo_terminal *t, const struct pollfd polls[SUDO_TERMINAL_POLLS])
{
    if (polls[0].revents) {
        ssize_t n = fd_read_into(STDIN_FILENO, &t->typed, READ_SIZE);
        t->input_ended = n == 0 || (n < 0 && errno != EAGAIN);
    }
    if (fd_flush(t->master, &t->typed) < 0)
        buf_free(&t->typed);
    if (polls[1].revents)
        show_output(t);
}

void sudo_terminal_close(struct sudo_terminal *t)
{
    if (t->master < 0)
        return;
    for (int i = 0; i < LAST_READS && show_output(t); i++)
        continue;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &t->callers_modes);
    fd_drop(&t->master);
    fd_drop(&t->slave);
    buf_free(&t->typed);
}
