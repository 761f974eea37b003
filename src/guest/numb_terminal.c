#include "guest/numb_terminal.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static const struct {
    int key, signal_number;
} KEYS[] = {{VINTR, SIGINT}, {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}};

static int terminal = -1;
static pid_t main_group;

/* gVisor learnt to send the signals before it learnt to open this. */
bool terminals_are_numb(void)
{
    static enum { UNKNOWN, NUMB, SOUND } known;
    if (known == UNKNOWN) {
        AUTO_FD int fd = brands_are_used() ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
        known = brands_are_used() && fd < 0 && errno == EIO ? NUMB : SOUND;
    }
    return known == NUMB;
}

size_t numb_terminal_plain_bytes(int master, struct slice typed, int *signal_number)
{
    struct termios modes;
    if (!terminals_are_numb() || tcgetattr(master, &modes) < 0 || !(modes.c_lflag & ISIG))
        return typed.len;
    for (size_t at = 0; at < typed.len; at++)
        for (size_t i = 0; i < ARRAY_LEN(KEYS); i++)
            if (typed.ptr[at] != _POSIX_VDISABLE && typed.ptr[at] == modes.c_cc[KEYS[i].key]) {
                *signal_number = KEYS[i].signal_number;
                return at;
            }
    return typed.len;
}

static void pass_on(int signal_number)
{
    int saved = errno;
    pid_t group = terminal < 0 ? 0 : tcgetpgrp(terminal);
    /* Nobody would continue the command itself, and Linux would not stop it. */
    if (group > 1 && group != getpid() && (signal_number != SIGTSTP || group != main_group))
        kill(-group, signal_number);
    errno = saved;
}

int numb_terminal_take(int slave)
{
    terminal = fcntl(slave, F_DUPFD_CLOEXEC, 0);
    return ioctl(terminal, TIOCSCTTY, 0);
}

void numb_terminal_serve(pid_t command)
{
    static const int passed[] = {SIGINT, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    main_group = command;
    for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
        sigaction(passed[i], &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART},
                  NULL);
        sigaddset(&signals, passed[i]);
    }
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

void numb_terminal_hang_up(void)
{
    if (terminal < 0)
        return;
    pass_on(SIGHUP);
    pass_on(SIGCONT);
    ioctl(terminal, TIOCNOTTY);
    fd_drop(&terminal);
}

int numb_terminal_enter(void)
{
    if (terminal < 0)
        return 0;
    return setpgid(0, 0) < 0 || tcsetpgrp(terminal, getpid()) < 0 ? -1 : 1;
}
