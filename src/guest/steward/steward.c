#include "guest/steward/steward.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/proctree.h"
#include "guest/steward/sandbox.h"
#include "walls/cull.h"
#include "wire/frame.h"
#include "wire/msg.h"
#include "wire/steward.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct sandbox *const SANDBOXES[] = {
    &sandbox_gvisor,
    &sandbox_gvisor_one_id,
    &sandbox_microvm,
    NULL,
};

struct steward {
    const struct sandbox *sandbox;
    int channels[CHANNEL_COUNT];
    struct box box;
    struct buf received;
    struct buf usage_at_rest;
};

static int take_name(struct box *box, struct slice request, struct err *e)
{
    if (!msg_get_str(request, STF_NAME, box->name, sizeof box->name))
        return err_set(e, &ERR_INTERNAL, "the steward was given no name for the box");
    return sethostname(box->name, strlen(box->name)) < 0 ? err_sys(e, "set the host name") : 0;
}

static int set_up(struct steward *s, struct slice request, struct buf *answer, struct err *e)
{
    struct box *box = &s->box;
    if (box->guest || !msg_has(request, STF_FILTER))
        return err_set(e, &ERR_INTERNAL, "the box is built already, or has no seccomp filter");
    *box = (struct box){
        .memory = msg_get_u64(request, STF_MEMORY, 0),
        .pids = msg_get_u64(request, STF_PIDS, 0),
        .disk = msg_get_u64(request, STF_DISK, 0),
        .has_tree = msg_get_u64(request, STF_HAS_TREE, 0),
        .on_host = msg_get_u64(request, STF_ON_HOST, 0),
        .packages = msg_get_u64(request, STF_PACKAGES, 0),
        .revive = msg_get_u64(request, STF_REVIVE, 0),
        .redirects = msg_get_u64(request, STF_REDIRECT, 0),
    };
    if (take_name(box, request, e) < 0 || s->sandbox->prepare(box, e) < 0 ||
        start_guest(s->sandbox, box, s->channels, request, e) < 0)
        return -1;
    fd_drop(&s->channels[CHANNEL_CONTROL]);
    fd_drop(&s->channels[CHANNEL_DOOR]);
    msg_put_u64(answer, STF_REDIRECT, box->redirects);
    return 0;
}

/* By the difference, since commands have a lower limit than the guest. */
static void shift_process_limit(pid_t pid, void *difference)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_NPROC, NULL, &limit) < 0)
        return;
    int64_t shifted = (int64_t)limit.rlim_max + *(const int64_t *)difference;
    limit.rlim_cur = limit.rlim_max = shifted > 0 ? (rlim_t)shifted : 0;
    prlimit(pid, RLIMIT_NPROC, &limit, NULL);
}

static int wake(struct steward *s, struct slice request, struct err *e)
{
    struct box *box = &s->box;
    if (msg_has(request, STF_NAME) && take_name(box, request, e) < 0)
        return -1;
    uint64_t pids = msg_get_u64(request, STF_PIDS, box->pids);
    int64_t difference = (int64_t)pids - (int64_t)box->pids;
    if (difference && s->sandbox->visit) {
        s->sandbox->visit(shift_process_limit, &difference);
    } else if (box->guest && difference) {
        shift_process_limit(box->guest, &difference);
        proctree_visit(box->guest, shift_process_limit, &difference);
    }
    box->pids = pids;
    box->memory = msg_get_u64(request, STF_MEMORY, box->memory);
    return s->sandbox->wake(box, request, e);
}

/* Measured now, so that the boxes which are made from this one can sleep on. */
static int settle(struct steward *s, struct slice request, struct err *e)
{
    static const uint8_t inherited[] = {LF_USED_MEMORY, LF_USED_PIDS, LF_USED_DISK};
    if (s->sandbox->settle(&s->box, request, e) < 0)
        return -1;
    AUTO_BUF struct buf usage = {.max = KIB(1)};
    s->sandbox->sample(&s->box, &usage);
    buf_consume(&s->usage_at_rest, s->usage_at_rest.len);
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        if (msg_has(buf_slice(&usage), inherited[i]))
            msg_put(&s->usage_at_rest, inherited[i], msg_get(buf_slice(&usage), inherited[i]));
    return 0;
}

static int carry_out(struct steward *s, const struct frame *frame, struct buf *answer,
                     struct err *e)
{
    struct slice request = frame->payload;
    switch (frame->lane) {
    case STEWARD_PING:
        return 0;
    case STEWARD_SET_UP:
        return set_up(s, request, answer, e);
    case STEWARD_SETTLE:
        return settle(s, request, e);
    case STEWARD_WAKE:
        buf_append(answer, s->usage_at_rest.data, s->usage_at_rest.len);
        return wake(s, request, e);
    case STEWARD_SAMPLE:
        s->sandbox->sample(&s->box, answer);
        return 0;
    case STEWARD_KILL_TREE:
        if (s->sandbox->kill_tree)
            s->sandbox->kill_tree(msg_get_u64(request, STF_PID, 0));
        else if (s->box.guest)
            cull(s->box.guest, msg_get_u64(request, STF_PID, 0));
        return 0;
    case STEWARD_BLOCK_WRITES:
        if (s->sandbox->block_writes)
            s->sandbox->block_writes(msg_get_u64(request, STF_BLOCKED, 0));
        return 0;
    case STEWARD_RELIEVE:
        if (s->sandbox->relieve)
            s->sandbox->relieve(&s->box);
        return 0;
    default:
        return err_set(e, &ERR_UNSUPPORTED, "this box's steward has no operation %d", frame->lane);
    }
}

static int answer_request(struct steward *s, const struct frame *frame)
{
    AUTO_BUF struct buf answer = {.max = KIB(4)};
    AUTO_BUF struct buf out = {.max = KIB(8)};
    struct err e;
    if (carry_out(s, frame, &answer, &e) < 0)
        msg_put_err(&answer, &e);
    frame_put(&out, (struct frame){FRAME_CLOSE, 0, frame->stream, buf_slice(&answer)});
    return fd_write_all(s->channels[CHANNEL_STEWARD], out.data, out.len);
}

static bool hear_warden(struct steward *s)
{
    ssize_t n = fd_read_into(s->channels[CHANNEL_STEWARD], &s->received, KIB(16));
    if (n <= 0)
        return n < 0 && (errno == EAGAIN || errno == EINTR);
    struct slice rest = buf_slice(&s->received);
    struct frame frame;
    for (enum frame_status status; (status = frame_take(&rest, &frame)) != FRAME_MORE;)
        if (status == FRAME_BAD ||
            (status == FRAME_OK && frame.type == FRAME_OPEN && answer_request(s, &frame) < 0))
            return false;
    buf_consume(&s->received, s->received.len - rest.len);
    return true;
}

static bool guest_has_ended(const struct steward *s, int signal_fd)
{
    struct signalfd_siginfo ignored;
    if (read(signal_fd, &ignored, sizeof ignored) < 0)
        return false;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == s->box.guest) {
            log_line("the guest has ended, with wait status %d", status);
            return true;
        }
    return false;
}

static int serve(struct steward *s, struct err *e)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    if (s->sandbox->begin(s->channels, e) < 0)
        return -1;
    AUTO_FD int signal_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signal_fd < 0)
        return err_sys(e, "watch the guest");
    for (;;) {
        struct pollfd watched[] = {{signal_fd, POLLIN, 0},
                                   {s->channels[CHANNEL_STEWARD], POLLIN, 0}};
        if (poll(watched, ARRAY_LEN(watched), -1) < 0 && errno != EINTR)
            return err_sys(e, "wait for the warden");
        if ((watched[0].revents && guest_has_ended(s, signal_fd)) ||
            (watched[1].revents && !hear_warden(s)))
            return 0;
    }
}

int steward_main(const char *kind)
{
    struct steward s = {.received = {.max = FRAME_MAX_SIZE + KIB(16)},
                        .usage_at_rest = {.max = KIB(1)}};
    for (const struct sandbox *const *next = SANDBOXES; kind && *next; next++)
        if (strcmp((*next)->kind, kind) == 0)
            s.sandbox = *next;
    if (!s.sandbox) {
        log_line("%s needs a kind of sandbox", STEWARD_OPTION);
        return EXIT_FAILURE;
    }
    umask(022);
    struct err e;
    bool failed = serve(&s, &e) < 0;
    if (failed)
        log_line("%s", e.cause);
    if (s.sandbox->end)
        s.sandbox->end();
    buf_free(&s.received);
    buf_free(&s.usage_at_rest);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
