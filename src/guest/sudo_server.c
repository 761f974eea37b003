#include "guest/sudo.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "guest/job.h"
#include "guest/launch.h"
#include "guest/settings.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 64,
    MAX_REQUEST = 512 * 1024,
    REQUEST_TIMEOUT_MS = 10000,
    ACCEPT_PAUSE_MS = 100,
};

struct client {
    struct watch socket;
    struct parcel request;
    struct job *job;
    struct timer wake; /* the request's deadline, and then the job's news */
};

static struct watch listener;
static size_t client_count;

static void client_free(struct client *c)
{
    if (c->job)
        job_release(c->job);
    watch_close(&c->socket);
    timer_stop(&c->wake);
    parcel_free(&c->request);
    free(c);
    client_count--;
}

static void answer(struct client *c, uint8_t tag, int value)
{
    AUTO_BUF struct buf message = {.max = 32};
    msg_put_u64(&message, tag, (uint64_t)value);
    fd_flush(c->socket.fd, &message);
    client_free(c);
}

static void refuse(struct client *c, const struct err *e)
{
    AUTO_BUF struct buf message = {.max = KIB(2)};
    msg_put_err(&message, e);
    fd_flush(c->socket.fd, &message);
    client_free(c);
}

static int start(struct client *c, struct err *e)
{
    struct slice request = buf_slice(&c->request.message);
    bool has_cwd = msg_has(request, GF_CWD), terminal = msg_has(request, GF_ROWS);
    struct ucred peer;
    if (!msg_is_valid(request) || c->request.fd_count != (has_cwd ? 3 : 4) ||
        socket_peer(c->socket.fd, &peer) < 0)
        return err_set(e, &ERR_INVALID, "the request is malformed");
    AUTO_PARCEL struct parcel launch = PARCEL_INIT;
    for (size_t i = 0; i < c->request.fd_count; i++)
        parcel_add_fd(&launch, fd_take(&c->request.fds[i]));
    struct user user;
    if (user_of_request(request, &user, e) < 0 ||
        launch_put_context(&launch, request, &user, terminal, e) < 0 ||
        launch_put_arguments(&launch, request, e) < 0 ||
        (has_cwd && launch_put_cwd(&launch, request, e) < 0))
        return -1;
    msg_put_u64(&launch.message, has_cwd ? LAUNCH_CWD_OPTIONAL : LAUNCH_CWD_FD, 1);
    c->job = job_start(&launch, &c->wake, e);
    if (!c->job)
        return -1;
    /* gVisor may name whoever asks as the peer. */
    job_charge_to(c->job, peer.pid == getpid() ? (pid_t)msg_get_u64(request, GF_PID, 0) : peer.pid);
    return 0;
}

static void read_request(struct client *c)
{
    int status = parcel_receive(c->socket.fd, &c->request);
    struct err e;
    if (status < 0) {
        err_set(&e, &ERR_TOO_LARGE, "the request is malformed, or over %d KiB", MAX_REQUEST / 1024);
        refuse(c, &e);
    } else if (status > 0 && !msg_has(buf_slice(&c->request.message), GF_ARG)) {
        answer(c, GF_EXIT_CODE, 0);
    } else if (status > 0 && start(c, &e) < 0) {
        refuse(c, &e);
    } else if (status > 0) {
        parcel_free(&c->request);
        timer_stop(&c->wake);
        /* Signals stay in the socket until there is a process to take them. */
        watch_want(&c->socket, EPOLLRDHUP);
    }
}

static void on_socket(void *client)
{
    struct client *c = client;
    if (!c->job) {
        read_request(c);
        return;
    }
    uint8_t signal_number;
    ssize_t n = read(c->socket.fd, &signal_number, 1);
    if (n > 0) {
        job_signal(c->job, signal_number);
    } else if (n == 0 || errno != EAGAIN) {
        if (c->job->state != JOB_EXITED)
            job_signal_all(c->job, SIGKILL);
        client_free(c);
    }
}

static void on_wake(void *client)
{
    struct client *c = client;
    if (!c->job)
        client_free(c);
    else if (c->job->state == JOB_FAILED)
        refuse(c, &c->job->failure);
    else if (c->job->state == JOB_RUNNING)
        watch_want(&c->socket, EPOLLIN);
    else if (c->job->state == JOB_EXITED && WIFEXITED(c->job->status))
        answer(c, GF_EXIT_CODE, WEXITSTATUS(c->job->status));
    else if (c->job->state == JOB_EXITED)
        answer(c, GF_SIGNAL, WTERMSIG(c->job->status));
}

static void resume_accepting(void *unused)
{
    (void)unused;
    watch_want(&listener, EPOLLIN);
}

static void on_connection(void *unused)
{
    static struct timer pause = {.fire = resume_accepting};
    (void)unused;
    int fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        watch_want(&listener, 0);
        timer_start(&pause, ACCEPT_PAUSE_MS);
        return;
    }
    struct client *c = mem_zalloc(sizeof *c);
    *c = (struct client){
        .socket = watch_of(fd, on_socket, c),
        .request.message.max = MAX_REQUEST,
        .wake = {.fire = on_wake, .owner = c},
    };
    client_count++;
    struct err e;
    if (!settings()->allow_root) {
        err_set(&e, &ERR_DENIED, "this box was made without --root");
        err_remedy(&e, "To use sudo, make the box with --root.");
        refuse(c, &e);
    } else if (client_count > MAX_CLIENTS) {
        err_set(&e, &ERR_LIMIT, "%d commands are already running under sudo", MAX_CLIENTS);
        err_remedy(&e, "Wait for one to end.");
        refuse(c, &e);
    } else {
        watch_want(&c->socket, EPOLLIN);
        timer_start(&c->wake, REQUEST_TIMEOUT_MS);
    }
}

int sudo_server_init(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    listener = watch_of(fd, on_connection, NULL);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&SUDO_ADDRESS, SUDO_ADDRESS_SIZE) < 0 ||
        listen(fd, MAX_CLIENTS) < 0)
        return -1;
    resume_accepting(NULL);
    return 0;
}
