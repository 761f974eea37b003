#include "guest/sudo.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/parcel.h"
#include "guest/sudo_request.h"
#include "guest/sudo_terminal.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Those that the caller ignores, as under nohup, stay ignored. */
static int catch_signals(void)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(forwarded); i++) {
        struct sigaction current;
        if (sigaction(forwarded[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaddset(&set, forwarded[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static void raise_unblocked(int signal_number)
{
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    signal(signal_number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    raise(signal_number);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void forward(int socket_fd, uint8_t signal_number)
{
    fd_write_all(socket_fd, &signal_number, 1);
}

static void take_signal(int signal_fd, int socket_fd, const struct sudo_terminal *terminal)
{
    struct signalfd_siginfo info;
    if (read(signal_fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGWINCH && terminal->master >= 0) {
        sudo_terminal_copy_size(terminal);
    } else if (info.ssi_signo == SIGTSTP) {
        /* The command's group is orphaned, so the kernel would drop a TSTP. */
        forward(socket_fd, SIGSTOP);
        raise_unblocked(SIGTSTP);
        forward(socket_fd, SIGCONT);
    } else {
        forward(socket_fd, (uint8_t)info.ssi_signo);
    }
}

static int add_descriptors(struct parcel *request, const struct sudo_terminal *terminal)
{
    for (int fd = 0; fd < 3; fd++) {
        int source = terminal->slave >= 0 && isatty(fd) ? terminal->slave : fd;
        if (parcel_add_fd(request, fcntl(source, F_DUPFD_CLOEXEC, 0)) < 0)
            return -1;
    }
    if (terminal->slave >= 0)
        msg_put_u64(&request->message, GF_ROWS, 1);
    if (msg_has(buf_slice(&request->message), GF_CWD))
        return 0;
    /* Unlike ".", this needs no permission on the directory. */
    return parcel_add_fd(request, open("/proc/self/cwd", O_PATH | O_CLOEXEC));
}

static int converse(struct parcel *request, struct sudo_terminal *terminal, struct buf *answer,
                    struct err *e)
{
    AUTO_FD int signal_fd = catch_signals();
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (signal_fd < 0 || fd < 0 || add_descriptors(request, terminal) < 0 ||
        connect(fd, (const struct sockaddr *)&SUDO_ADDRESS, SUDO_ADDRESS_SIZE) < 0) {
        err_set(e, &ERR_IO, "cannot reach the box's guest: %m");
        return err_remedy(e, "This sudo works only inside a hutch box.");
    }
    /* A refusal can overtake the request, so a failure here is left for the answer to explain. */
    struct slice rest;
    if (parcel_send(fd, request, &rest) < 0 || fd_write_all(fd, rest.ptr, rest.len) < 0)
        shutdown(fd, SHUT_WR);
    for (;;) {
        struct pollfd polls[2 + SUDO_TERMINAL_POLLS] = {
            {.fd = fd, .events = POLLIN},
            {.fd = signal_fd, .events = POLLIN},
        };
        sudo_terminal_prepare(terminal, polls + 2);
        poll(polls, ARRAY_LEN(polls), -1);
        if (polls[0].revents && fd_read_into(fd, answer, answer->max) <= 0)
            return msg_get_err(buf_slice(answer), e);
        if (polls[1].revents)
            take_signal(signal_fd, fd, terminal);
        sudo_terminal_relay(terminal, polls + 2);
    }
}

/* Otherwise a descriptor of ours would take the place of a closed stdin, say. */
static void fill_closed_stdio(void)
{
    AUTO_FD int fd = -1;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
}

static int run(char **argv, struct buf *answer, struct err *e)
{
    AUTO_PARCEL struct parcel request = PARCEL_INIT;
    if (sudo_request_build(argv, &request.message, e) < 0)
        return -1;
    struct sudo_terminal terminal;
    sudo_terminal_open(&terminal);
    int status = converse(&request, &terminal, answer, e);
    sudo_terminal_close(&terminal);
    if (status == 0 && !answer->len) {
        err_set(e, &ERR_IO, "the box's guest gave no answer");
        return err_remedy(e, "Try again.");
    }
    return status;
}

int sudo_client_main(char **argv)
{
    fill_closed_stdio();
    AUTO_BUF struct buf answer = {.max = KIB(4)};
    struct err e;
    if (run(argv, &answer, &e) < 0) {
        fprintf(stderr, "sudo: %s. %s\n", e.cause, e.remedy);
        return EXIT_FAILURE;
    }
    int signal_number = (int)msg_get_u64(buf_slice(&answer), GF_SIGNAL, 0);
    if (!signal_number)
        return (int)msg_get_u64(buf_slice(&answer), GF_EXIT_CODE, EXIT_FAILURE);
    /* End as the command did, but leave the core dump to it. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise_unblocked(signal_number);
    return 128 + signal_number;
}
