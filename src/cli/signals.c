#include "cli/signals.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { STUCK_AFTER_UNREAD = 2 };

static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static int pipe_ends[2];
static atomic_int unread_interrupts;
static struct sigaction previous[ARRAY_LEN(ENDING)];

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGINT && unread_interrupts++ >= STUCK_AFTER_UNREAD)
        terminal_restore_and_die(SIGINT);
    TEMP_FAILURE_RETRY(write(pipe_ends[1], &(uint8_t){(uint8_t)number}, 1));
    errno = saved;
}

int signals_catch(struct err *e)
{
    if (pipe2(pipe_ends, O_CLOEXEC) < 0 || fd_set_nonblocking(pipe_ends[1]) < 0)
        return err_sys(e, "cannot catch signals");
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < ARRAY_LEN(ENDING); i++) {
        sigaction(ENDING[i], NULL, &previous[i]);
        bool under_nohup = ENDING[i] == SIGHUP && previous[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(ENDING[i], &action, NULL);
    }
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    return pipe_ends[0];
}

int signals_next(int fd)
{
    uint8_t number = 0;
    TEMP_FAILURE_RETRY(read(fd, &number, 1));
    if (number == SIGINT)
        unread_interrupts--;
    return number;
}

void signals_release(void)
{
    for (size_t i = 0; i < ARRAY_LEN(ENDING); i++)
        sigaction(ENDING[i], &previous[i], NULL);
}
