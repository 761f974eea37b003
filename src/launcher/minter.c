#include "launcher/minter.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/keeper_find.h"
#include "launcher/mint.h"
#include "launcher/serve.h"
#include "wire/msg.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SEEK_KEEPER_MS = 100, LONGEST_SLEEP_MS = 10000 };
/* For a box that is not up yet, and for a daemon to ask what was revoked at a box's end. */
static const int64_t GRACE = SECONDS(5);

struct minter {
    const struct host *host;
    struct mint mint;
    enum { OFFERED, CITED, SERVING, BEREFT, DONE } state;
    char handle[GRANT_HANDLE_SIZE], box[BOX_ID_SIZE];
    bool has_started;   /* its box has, so a directory that is missing has been removed */
    bool is_persistent; /* its box may get a new keeper at any time */
    int64_t give_up;    /* steady; in CITED and BEREFT */
    int64_t deadline;   /* wall clock; only for a box that has no keeper here */
    uint64_t runs;      /* likewise */
    int stop_fd, listen_fd, client_fd, keeper_fd;
};

static int read_command(struct minter *m, struct err *e)
{
    AUTO_BUF struct buf text = {.max = LAUNCHER_MAX_COMMAND};
    ssize_t n = 1;
    while (n > 0)
        n = fd_read_into(m->client_fd, &text, KIB(64));
    if (n < 0)
        return err_set(e, &ERR_INVALID, "cannot take the host command and its environment: %m");
    return mint_init(&m->mint, buf_slice(&text), e);
}

static int bind_box(struct minter *m, struct slice request, struct err *e)
{
    if (m->state == OFFERED && msg_get_str(request, LF_BOX, m->box, sizeof m->box)) {
        m->state = CITED;
        mint_name_box(&m->mint, m->box);
    }
    if (m->state == OFFERED || !slice_equals(msg_get(request, LF_BOX), m->box))
        return err_set(e, &ERR_FORBIDDEN, "the host command belongs to another box");
    return 0;
}

/* A box that is rolled back, or is persistent, gets a new keeper. */
static void seek_keeper(struct minter *m)
{
    AUTO_FD int dir_fd = dir_open(m->host->boxes_fd, m->box);
    m->keeper_fd = dir_fd < 0 ? -1 : keeper_find(dir_fd);
    m->has_started = m->has_started || dir_fd >= 0;
    bool is_overdue = (m->client_fd < 0 || m->state == BEREFT) && clock_steady_ms() > m->give_up;
    if (m->keeper_fd >= 0)
        m->state = SERVING;
    else if (dir_fd < 0 ? m->has_started || is_overdue : is_overdue && !m->is_persistent)
        m->state = DONE;
}

/* For a fork of the box. Returns 0 in the original, and 1 in the copy, which is nobody's child. */
static int copy_self(struct minter *m, struct slice request, struct err *e)
{
    char handle[GRANT_HANDLE_SIZE];
    if (m->state == OFFERED || !msg_get_str(request, LF_HANDLE, handle, sizeof handle))
        return err_set(e, &ERR_FORBIDDEN, "the host command belongs to no box");
    AUTO_FD int dir_fd = dir_open(m->host->home.fd, HOME_MINTERS);
    if (dir_fd >= 0 && faccessat(dir_fd, handle, F_OK, 0) == 0)
        return err_set(e, &ERR_CONFLICT, "the handle stands for another host command");
    AUTO_FD int listen_fd = dir_fd < 0 ? -1 : socket_listen(dir_fd, handle, SOCK_SEQPACKET);
    pid_t between = listen_fd < 0 ? -1 : fork();
    if (between < 0)
        return err_sys(e, "start a process for the host command");
    if (between > 0) {
        waitpid(between, NULL, 0);
        return 0;
    }
    if (fork() != 0)
        _exit(0);
    setsid();
    fd_drop(&m->listen_fd);
    fd_drop(&m->client_fd);
    fd_drop(&m->keeper_fd);
    m->listen_fd = fd_take(&listen_fd);
    memcpy(m->handle, handle, sizeof handle);
    m->state = OFFERED;
    m->has_started = true;
    mint_disown(&m->mint);
    return 1;
}

static int obey(struct minter *m, struct slice request, struct buf *answer, struct err *e)
{
    if (bind_box(m, request, e) < 0)
        return -1;
    m->is_persistent = msg_get_u64(request, LF_PERSISTENT, 0);
    m->deadline = (int64_t)(msg_get_u64(request, LF_DEADLINE, 0) & INT64_MAX / 2);
    if (m->deadline)
        m->state = SERVING;
    if (m->deadline && m->runs != msg_get_u64(request, LF_RUNS, 0))
        mint_revoke(&m->mint, INT64_MAX);
    m->runs = msg_get_u64(request, LF_RUNS, 0);
    if (msg_get_u64(request, LF_OP, 0) == LAUNCHER_RETIRE) {
        if (!msg_get_u64(request, LF_PAUSED, 0))
            m->state = DONE;
        mint_revoke(&m->mint, INT64_MAX);
        return mint_check_revocations(&m->mint, e);
    }
    if (m->state == BEREFT)
        seek_keeper(m);
    if (m->state >= BEREFT)
        return err_set(e, &ERR_BOX_ENDED, "the box's processes are gone");
    AUTO_BUF struct buf value = {.max = LAUNCHER_MAX_VALUE};
    int status = mint_make(&m->mint, &value, e);
    if (status == 0)
        msg_put(answer, LF_VALUE, buf_slice(&value));
    msg_put_u64(answer, LF_LIFETIME, (uint64_t)m->mint.lifetime_ms);
    m->give_up = clock_steady_ms() + GRACE;
    return status;
}

/* Only a launcher can reach the socket, and it sends the request and its link straight away. */
static void hear_launcher(struct minter *m)
{
    AUTO_FD int launcher = accept4(m->listen_fd, NULL, NULL, SOCK_CLOEXEC);
    AUTO_BUF struct buf request = {.max = KIB(1)}, answer = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_FDS struct packet_fds link = {0};
    if (launcher < 0 || poll(&(struct pollfd){launcher, POLLIN, 0}, 1, SECONDS(5)) <= 0 ||
        packet_receive(launcher, &request, &link) <= 0 || link.count != 1)
        return;
    struct err e;
    int status =
        msg_has(buf_slice(&request), LF_COPY_OF) ? copy_self(m, buf_slice(&request), &e) : 1;
    if (status < 0)
        serve_answer(link.fd[0], &e);
    if (status <= 0)
        return;
    if (obey(m, buf_slice(&request), &answer, &e) < 0)
        msg_put_err(&answer, &e);
    msg_put_u64(&answer, LF_REVOKED, m->mint.revoked);
    if (packet_send(link.fd[0], buf_slice(&answer), NULL) == 0)
        m->mint.revoked = 0;
}

static void mourn(struct minter *m)
{
    fd_drop(&m->keeper_fd);
    mint_revoke(&m->mint, INT64_MAX);
    m->state = BEREFT;
    m->give_up = clock_steady_ms() + GRACE;
}

/* Never long: values expire by the wall clock, which runs on while the machine sleeps. */
static int sleep_ms(const struct minter *m)
{
    int64_t left = m->state == CITED || m->state == BEREFT
                       ? SEEK_KEEPER_MS
                       : mint_next_expiry(&m->mint) - clock_wall_ms();
    return left < 0 ? 0 : (int)min_u64((uint64_t)left, LONGEST_SLEEP_MS);
}

static void step(struct minter *m)
{
    enum { STOP, LISTENER, CLIENT, KEEPER };
    struct pollfd watched[] = {
        [STOP] = {m->stop_fd, POLLIN, 0},
        [LISTENER] = {m->listen_fd, POLLIN, 0},
        [CLIENT] = {m->client_fd, 0, 0},
        [KEEPER] = {m->keeper_fd, POLLIN, 0},
    };
    int ready = poll(watched, ARRAY_LEN(watched), sleep_ms(m));
    if ((ready < 0 && errno != EINTR) || watched[STOP].revents) {
        m->state = DONE;
    } else if (watched[KEEPER].revents) {
        mourn(m);
    } else if (watched[LISTENER].revents) {
        hear_launcher(m);
    } else if (watched[CLIENT].revents) {
        fd_drop(&m->client_fd);
        m->state = m->state == OFFERED ? DONE : m->state;
    } else {
        mint_revoke(&m->mint, clock_wall_ms());
    }
    if (m->state == CITED || m->state == BEREFT)
        seek_keeper(m);
    /* A box that has been renewed says so with its next mint, which is due within a lifetime. */
    if (m->deadline && clock_wall_ms() > m->deadline + m->mint.lifetime_ms + GRACE)
        m->state = DONE;
}

static int settle_in(struct minter *m, const char *handle, struct err *e)
{
    sigset_t stop = serve_signals();
    sigdelset(&stop, SIGCHLD);
    m->stop_fd = signalfd(-1, &stop, SFD_CLOEXEC);
    if (m->stop_fd < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return err_sys(e, "set up the host command's process");
    prctl(PR_SET_NAME, "hutch-minter", 0, 0, 0);
    if (m->host->pool.fd >= 0)
        close(m->host->pool.fd);
    if (read_command(m, e) < 0)
        return -1;
    AUTO_BUF struct buf answer = {.max = KIB(1)};
    msg_put_str(&answer, LF_HANDLE, handle);
    return packet_send(m->client_fd, buf_slice(&answer), NULL) < 0 ? err_sys(e, "answer") : 0;
}

void minter_run(const struct host *host, const char *handle, int listen_fd, int client_fd)
{
    struct minter m = {
        .host = host, .listen_fd = listen_fd, .client_fd = client_fd, .keeper_fd = -1};
    struct err e;
    memcpy(m.handle, handle, sizeof m.handle);
    if (settle_in(&m, handle, &e) < 0) {
        serve_answer(client_fd, &e);
        m.state = DONE;
    }
    while (m.state != DONE)
        step(&m);
    mint_revoke(&m.mint, INT64_MAX);
    unlinkat(host->home.fd, mem_format(HOME_MINTERS "/%s", m.handle), 0);
    _exit(0);
}
