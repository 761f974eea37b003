#include "guest/worker.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "guest/children.h"
#include "guest/file_call.h"
#include "guest/loop.h"
#include "guest/settings.h"
#include "wire/guest.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TIDY_MS = 1000 };

struct worker {
    struct stream *stream; /* NULL while it tidies up after a stream that has ended */
    struct child child;
    struct watch socket;
    struct buf packet; /* received, and waiting for credit */
    bool takes_input;  /* until it has had all, or has stopped reading */
    bool may_leave_temporary;
    struct timer tidy_limit;
};

struct worker_handle {
    struct worker *worker;
};

static struct stream_group streams = TAILQ_HEAD_INITIALIZER(streams);
static size_t tidying_count;

static void worker_free(struct worker *w)
{
    child_end(&w->child);
    watch_close(&w->socket);
    timer_stop(&w->tidy_limit);
    buf_free(&w->packet);
    free(w);
}

static void end_tidying(void *worker)
{
    tidying_count--;
    worker_free(worker);
}

static void on_socket(void *worker)
{
    struct worker *w = worker;
    if (!w->stream) {
        end_tidying(w);
        return;
    }
    /* The step may have to wait for room in the channel, and the loop must not spin meanwhile. */
    watch_want(&w->socket, 0);
    stream_wake(w->stream);
}

/* Returns whether the socket is full. */
static bool pass_input(struct worker *w)
{
    struct stream *s = w->stream;
    while (w->takes_input && (s->inbox.len || s->inbox_ended)) {
        size_t len = min_u64(s->inbox.len, FRAME_MAX_DATA);
        if (file_call_packet(w->socket.fd, len ? FRAME_DATA : FRAME_EOF,
                             slice_of(s->inbox.data, len)) < 0) {
            w->takes_input = errno == EAGAIN;
            return w->takes_input;
        }
        stream_consume(s, len);
        w->takes_input = len > 0;
    }
    return false;
}

static void step(struct stream *s)
{
    struct worker *w = ((struct worker_handle *)s->state)->worker;
    uint32_t writable = pass_input(w) ? EPOLLOUT : 0;
    ssize_t n = w->packet.len ? 1 : packet_receive(w->socket.fd, &w->packet, NULL);
    if (n < 0 && errno == EAGAIN) {
        watch_want(&w->socket, EPOLLIN | writable);
        return;
    }
    if (n <= 0) {
        struct err e;
        err_set(&e, &ERR_IO, "the file operation was killed inside the box");
        err_remedy(&e, "Try again, once nothing in the box is killing processes or out of memory.");
        stream_fail(s, &e);
        return;
    }
    uint8_t type = w->packet.data[0];
    struct slice payload = slice_of(w->packet.data + 1, w->packet.len - 1);
    if (type == FRAME_CLOSE) {
        w->may_leave_temporary = false;
        stream_close(s, payload);
        return;
    }
    if (type == FRAME_REPLY)
        stream_reply(s, payload);
    else if (payload.len <= stream_room(s))
        stream_send(s, 0, payload);
    else
        return;
    buf_consume(&w->packet, w->packet.len);
    stream_wake(s);
}

static void drop(struct stream *s)
{
    struct worker *w = ((struct worker_handle *)s->state)->worker;
    if (!w->may_leave_temporary) {
        worker_free(w);
        return;
    }
    /* Input that ends without its EOF makes the worker remove what it has half written. */
    w->stream = NULL;
    tidying_count++;
    shutdown(w->socket.fd, SHUT_WR);
    watch_want(&w->socket, EPOLLIN);
    timer_start(&w->tidy_limit, TIDY_MS);
}

int worker_open(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {step, drop};
    const struct file_op *op = file_op_find(s->op);
    struct user user = {.name = "root"};
    int pair[2];
    bool is_hutchs = s->op == GUEST_PLACE || s->op == GUEST_SETTLE;
    if (!is_hutchs && user_of_request(request, &user, e) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return child_explain_failure(errno, e);
    AUTO_FD int far_end = pair[1];
    fd_set_nonblocking(pair[0]);

    struct worker *w = mem_zalloc(sizeof *w);
    *w = (struct worker){
        .stream = s,
        .socket = watch_of(pair[0], on_socket, w),
        .packet.max = FILE_CALL_MAX_PACKET,
        .takes_input = op->takes_input,
        .may_leave_temporary = op->takes_input,
        .tidy_limit = {.fire = end_tidying, .owner = w},
    };
    pid_t pid = child_fork(&w->child, far_end, e);
    if (pid == 0) {
        file_call_run(op, far_end, request, &user, is_hutchs ? "/" : settings_ensure_cwd());
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0) {
        worker_free(w);
        return -1;
    }
    struct worker_handle *handle = mem_zalloc(sizeof *handle);
    handle->worker = w;
    s->ops = &ops;
    s->state = handle;
    stream_join(s, &streams);
    return 0;
}

bool workers_abort(void)
{
    struct err e;
    err_set(&e, &ERR_BOX_ENDED, "the box was stopped during the file operation");
    stream_group_fail(&streams, &e);
    return tidying_count > 0;
}
