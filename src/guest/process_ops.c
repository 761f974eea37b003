#include "guest/process_ops.h"

#include "base/mem.h"
#include "guest/children.h"
#include "guest/command.h"
#include "guest/reader.h"
#include "guest/worker.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <signal.h>
#include <sys/wait.h>

enum { STOP_INTERVAL_MS = 1 };

struct watcher {
    struct command *command;
    bool has_acted; /* sent its reply or its signal */
    int signal_number;
    bool recursive;
};

static struct watcher *attach(struct stream *s, struct command *c, const struct stream_ops *ops)
{
    struct watcher *w = mem_zalloc(sizeof *w);
    w->command = c;
    s->ops = ops;
    s->state = w;
    stream_join(s, &c->watchers);
    return w;
}

static void describe_exit(const struct command *c, struct buf *m)
{
    if (WIFEXITED(c->status))
        msg_put_u64(m, GF_EXIT_CODE, (uint64_t)WEXITSTATUS(c->status));
    else
        msg_put_u64(m, GF_SIGNAL, (uint64_t)WTERMSIG(c->status));
    msg_put_u64(m, GF_TIMED_OUT, c->timed_out);
    msg_put_u64(m, GF_DURATION, (uint64_t)c->duration);
    msg_put_u64(m, GF_PEAK_MEMORY, c->peak_memory);
    msg_put_u64(m, GF_STDOUT_AT, c->output.lanes[GUEST_LANE_STDOUT].exit_at);
    msg_put_u64(m, GF_STDERR_AT, c->output.lanes[GUEST_LANE_STDERR].exit_at);
    msg_put_u64(m, GF_SHELL_RESTARTED, c->shell_restarted);
    msg_put_u64(m, GF_STDOUT_SUM, c->output.lanes[GUEST_LANE_STDOUT].sum);
    msg_put_u64(m, GF_STDERR_SUM, c->output.lanes[GUEST_LANE_STDERR].sum);
    footprint_describe(&c->footprint, m);
    buf_append(m, c->denials.data, c->denials.len);
}

static void step_wait(struct stream *s)
{
    const struct watcher *w = s->state;
    if (w->command->phase != COMMAND_FINISHED)
        return;
    AUTO_BUF struct buf result = {.max = FRAME_MAX_PAYLOAD};
    describe_exit(w->command, &result);
    stream_close(s, buf_slice(&result));
}

static void step_start(struct stream *s)
{
    struct watcher *w = s->state;
    if (!w->has_acted && w->command->phase != COMMAND_STARTING) {
        AUTO_BUF struct buf reply = {.max = 32};
        msg_put_u64(&reply, GF_PID, (uint64_t)w->command->pid);
        if (w->command->job)
            msg_put_u64(&reply, GF_TREE_PID, (uint64_t)job_supervisor(w->command->job));
        stream_reply(s, buf_slice(&reply));
        w->has_acted = true;
    }
    step_wait(s);
}

int process_op_start(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {.step = step_start};
    struct command *c = command_start(request, e);
    if (!c)
        return -1;
    attach(s, c, &ops);
    return 0;
}

int process_op_wait(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {.step = step_wait};
    struct command *c = command_find(request, e);
    if (!c)
        return -1;
    attach(s, c, &ops);
    return 0;
}

int process_op_output(struct stream *s, struct slice request, struct err *e)
{
    struct command *c = command_find(request, e);
    return c ? reader_open(&c->output, s, request, e) : -1;
}

int process_op_input(struct stream *s, struct slice request, struct err *e)
{
    struct command *c = command_find(request, e);
    return c ? input_open(&c->input, s, request, e) : -1;
}

static bool kills_all(const struct watcher *w)
{
    return w->recursive && w->signal_number == SIGKILL;
}

/* Any other signal than a recursive KILL has to wait until there is a process to take it. */
static void deliver(struct watcher *w)
{
    struct job *job = w->command->job;
    if (w->has_acted || (w->command->phase == COMMAND_STARTING && !kills_all(w)))
        return;
    w->has_acted = true;
    if (job && w->recursive)
        job_signal_all(job, w->signal_number);
    else if (job)
        job_signal(job, w->signal_number);
}

static void step_signal(struct stream *s)
{
    struct watcher *w = s->state;
    deliver(w);
    if (w->has_acted && (!kills_all(w) || !w->command->job))
        stream_close(s, slice_str(""));
}

int process_op_signal(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {.step = step_signal};
    uint64_t signal_number = msg_get_u64(request, GF_SIGNAL, 0);
    if (signal_number == 0 || signal_number >= NSIG)
        return err_set(e, &ERR_INVALID, "a signal is a number from 1 to %d", NSIG - 1);
    struct command *c = command_find(request, e);
    if (!c)
        return -1;
    struct watcher *w = attach(s, c, &ops);
    w->signal_number = (int)signal_number;
    w->recursive = msg_get_u64(request, GF_RECURSIVE, 0) != 0;
    deliver(w); /* now, because a host that needs no answer may cancel at once */
    return 0;
}

static void step_close(struct stream *s)
{
    stream_close(s, slice_str(""));
}

int process_op_resize(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {.step = step_close};
    struct winsize size;
    const struct command *c = command_find(request, e);
    if (!c || command_terminal_size(request, &size, e) < 0)
        return -1;
    if (!c->input.is_terminal) {
        err_set(e, &ERR_CONFLICT, "the command has no terminal");
        return err_remedy(e, "Start it with a terminal, as `hutch exec -t` does.");
    }
    int master = c->output.lanes[GUEST_LANE_STDOUT].source.fd;
    if (master >= 0 && ioctl(master, TIOCSWINSZ, &size) < 0)
        return err_file(e, "cannot resize the terminal");
    input_signal(&c->input, SIGWINCH);
    s->ops = &ops;
    return 0;
}

static void wake_stream(void *stream)
{
    stream_wake(stream);
}

/* Exits are sent first: their streams were woken before this one could see them finished. */
static void step_stop_all(struct stream *s)
{
    if (!children_exist() && !commands_unfinished()) {
        stream_close(s, slice_str(""));
        return;
    }
    if (!workers_abort())
        jobs_kill_everything();
    timer_start(s->state, STOP_INTERVAL_MS);
}

static void drop_stop_all(struct stream *s)
{
    timer_stop(s->state);
}

int process_op_stop_all(struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {step_stop_all, drop_stop_all};
    (void)request;
    (void)e;
    struct timer *again = mem_zalloc(sizeof *again);
    *again = (struct timer){.fire = wake_stream, .owner = s};
    s->ops = &ops;
    s->state = again;
    return 0;
}
