#include "cli/terminal.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/clipboard.h"
#include "cli/modes.h"
#include "cli/print.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* Abandon any sequence; plain text; the ASCII set; no margins, with the cursor kept in place. */
#define PLAIN_STATE "\030\033[0m\033(B\0337\033[r\0338"

enum { DEFAULT_ROWS = 24, DEFAULT_COLS = 80, MAX_UNDO = 512 };

struct stream {
    bool examined, is_terminal;
    struct clipboard_filter filter;
};

/* The atomics are shared with the handler of fatal signals, which can take no lock. */
static struct {
    pthread_mutex_t lock;
    atomic_bool raw, restored;
    struct termios original;
    struct stream streams[2];
    struct modes modes;
    atomic_int steered_fd; /* where a box's escape sequences went; 0 if there were none */
    char undo[MAX_UNDO];
    atomic_size_t undo_len;
} terminal = {.lock = PTHREAD_MUTEX_INITIALIZER};

json_t *terminal_size(void)
{
    struct winsize size;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return json_pack("{s:i,s:i}", "rows", size.ws_row, "cols", size.ws_col);
    return json_pack("{s:i,s:i}", "rows", DEFAULT_ROWS, "cols", DEFAULT_COLS);
}

bool terminal_is_ours(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

/* Safe in a signal handler. */
static void put_back(bool cut_short)
{
    if (atomic_exchange(&terminal.restored, true))
        return;
    if (terminal.raw && terminal_is_ours())
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal.original);
    if (!terminal.steered_fd)
        return;
    fd_write_all(terminal.steered_fd, terminal.undo, terminal.undo_len);
    if (cut_short)
        fd_write_all(terminal.steered_fd, PLAIN_STATE, sizeof PLAIN_STATE - 1);
}

void terminal_restore_and_die(int signal_number)
{
    put_back(true);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
    _exit(128 + signal_number);
}

/* Leaves alone the signals that are ignored or have a handler. */
static void guard_against_fatal_signals(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1,
                                SIGUSR2, SIGXCPU, SIGXFSZ, SIGABRT, SIGSEGV, SIGBUS};
    const struct sigaction action = {.sa_handler = terminal_restore_and_die};
    for (size_t i = 0; i < ARRAY_LEN(fatal); i++) {
        struct sigaction old;
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

void terminal_make_raw(void)
{
    pthread_mutex_lock(&terminal.lock);
    if (!terminal.restored && terminal_is_ours() &&
        (terminal.raw || tcgetattr(STDIN_FILENO, &terminal.original) == 0)) {
        guard_against_fatal_signals();
        terminal.raw = true;
        struct termios raw = terminal.original;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    pthread_mutex_unlock(&terminal.lock);
}

bool terminal_hide_typing(void)
{
    if (!terminal_is_ours() || tcgetattr(STDIN_FILENO, &terminal.original) < 0)
        return false;
    guard_against_fatal_signals();
    /* A shell would turn the echo back on while we were stopped. */
    signal(SIGTSTP, SIG_IGN);
    terminal.raw = true;
    struct termios quiet = terminal.original;
    quiet.c_lflag = (quiet.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ECHONL);
    return tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet) == 0;
}

bool terminal_drop_typing(void)
{
    int waiting = 0;
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    tcflush(STDIN_FILENO, TCIFLUSH);
    return waiting > 0;
}

static void note_modes(int fd, struct slice shown)
{
    struct slice rest = shown, before;
    if (!terminal.steered_fd && slice_split(&rest, '\033', &before)) {
        guard_against_fatal_signals();
        terminal.steered_fd = fd;
    }
    modes_watch(&terminal.modes, shown);
    AUTO_BUF struct buf undo = {.max = MAX_UNDO - 1};
    modes_put_undo(&terminal.modes, &undo);
    slice_to_str(buf_slice(&undo), terminal.undo, sizeof terminal.undo);
    terminal.undo_len = undo.len;
}

static int write_filtered(int fd, struct stream *stream, struct slice bytes)
{
    AUTO_BUF struct buf shown = {.max = bytes.len * 2 + CLIPBOARD_MAX_COMMAND + 8};
    clipboard_filter(&stream->filter, bytes, &shown);
    int result = 0;
    pthread_mutex_lock(&terminal.lock);
    if (!terminal.restored) {
        note_modes(fd, buf_slice(&shown));
        result = fd_write_all(fd, shown.data, shown.len);
    }
    pthread_mutex_unlock(&terminal.lock);
    return result;
}

int terminal_write(int fd, struct slice bytes, struct err *e)
{
    struct stream *stream = &terminal.streams[fd == STDERR_FILENO];
    if (!stream->examined)
        stream->is_terminal = isatty(fd);
    stream->examined = true;
    if (bytes.len && (fd == STDERR_FILENO || (stream->is_terminal && isatty(STDERR_FILENO))))
        print_set_mid_line(bytes.ptr[bytes.len - 1] != '\n');
    int written = stream->is_terminal ? write_filtered(fd, stream, bytes)
                                      : fd_write_all(fd, bytes.ptr, bytes.len);
    return written < 0 ? print_failed(e) : 0;
}

void terminal_notify(const char *text)
{
    AUTO_FREE char *line = mem_format("\r\nhutch: %s\a\r\n", text);
    pthread_mutex_lock(&terminal.lock);
    if (!terminal.restored)
        fd_write_all(STDERR_FILENO, line, strlen(line));
    pthread_mutex_unlock(&terminal.lock);
}

bool terminal_borrow(void)
{
    pthread_mutex_lock(&terminal.lock);
    if (terminal.restored) {
        pthread_mutex_unlock(&terminal.lock);
        return false;
    }
    AUTO_JSON json_t *size = terminal_size();
    AUTO_BUF struct buf out = {.max = KIB(128)};
    buf_printf(&out, "\030");
    modes_put_pause(&terminal.modes, &out);
    /* Also the first character set, no side margins and no insertion. What was shown scrolls away.
     */
    buf_printf(&out, PLAIN_STATE "\017\033[?69l\033[4l");
    for (int64_t row = json_integer_at(size, "rows"); row > 0; row--)
        buf_printf(&out, "\n");
    buf_printf(&out, "\033[H\033[J");
    fd_write_all(STDERR_FILENO, out.data, out.len);
    return true;
}

void terminal_give_back(void)
{
    AUTO_BUF struct buf out = {.max = MAX_UNDO};
    modes_put_resume(&terminal.modes, &out);
    fd_write_all(STDERR_FILENO, out.data, out.len);
    pthread_mutex_unlock(&terminal.lock);
}

void terminal_restore(bool cut_short)
{
    pthread_mutex_lock(&terminal.lock);
    put_back(cut_short);
    pthread_mutex_unlock(&terminal.lock);
}
