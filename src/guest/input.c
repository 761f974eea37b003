#include "guest/input.h"

#include "base/mem.h"
#include "guest/numb_terminal.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum { LARGE_PIPE = 256 * 1024 };

struct writer {
    struct input *input;
    bool has_offset;
    uint64_t offset; /* of the inbox's first byte */
    bool ends_input;
};

enum progress { FAILED = -1, BLOCKED, DONE };

static void wake_first_writer(void *input)
{
    struct input *in = input;
    watch_want(&in->sink, 0);
    if (!TAILQ_EMPTY(&in->writers))
        stream_wake(TAILQ_FIRST(&in->writers));
}

void input_init(struct input *in, int fd, bool is_terminal)
{
    *in = (struct input){.sink = watch_of(fd, wake_first_writer, in), .is_terminal = is_terminal};
    TAILQ_INIT(&in->writers);
}

void input_close(struct input *in)
{
    watch_close(&in->sink);
    wake_first_writer(in);
}

void input_signal(const struct input *in, int signal_number)
{
    pid_t supervisor = terminals_are_numb() && *in->job ? job_supervisor(*in->job) : 0;
    if (supervisor)
        kill(supervisor, signal_number);
}

static ssize_t type(const struct input *in, struct slice bytes)
{
    int signal_number = 0;
    size_t plain =
        in->is_terminal ? numb_terminal_plain_bytes(in->sink.fd, bytes, &signal_number) : bytes.len;
    if (plain)
        return write(in->sink.fd, bytes.ptr, plain);
    input_signal(in, signal_number);
    return 1;
}

static int refuse_closed(struct err *e)
{
    err_set(e, &ERR_CONFLICT, "the command's stdin is closed");
    return err_remedy(e, "Start the command with stdin open, and write while it reads.");
}

static enum progress after_failed_write(struct input *in, struct err *e)
{
    if (errno == EAGAIN) {
        watch_want(&in->sink, EPOLLOUT);
        return BLOCKED;
    }
    watch_close(&in->sink);
    refuse_closed(e);
    return FAILED;
}

static enum progress write_inbox(struct stream *s, struct err *e)
{
    struct writer *w = s->state;
    struct input *in = w->input;
    if (!w->has_offset)
        w->offset = in->written;
    if (w->offset > in->written) {
        err_set(e, &ERR_CONFLICT, "stdin offset %" PRIu64 " would leave a gap", w->offset);
        err_remedy(e, "Send it again from offset %" PRIu64 ".", in->written);
        return FAILED;
    }
    size_t repeated = min_u64(in->written - w->offset, s->inbox.len);
    w->offset += repeated;
    stream_consume(s, repeated);
    if (s->inbox.len >= FRAME_MAX_DATA && !in->is_enlarged) {
        in->is_enlarged = true;
        fcntl(in->sink.fd, F_SETPIPE_SZ, LARGE_PIPE);
    }
    while (s->inbox.len) {
        ssize_t n = type(in, buf_slice(&s->inbox));
        if (n <= 0)
            return after_failed_write(in, e);
        in->is_mid_line = s->inbox.data[n - 1] != '\n' && s->inbox.data[n - 1] != '\r';
        w->offset = in->written += (uint64_t)n;
        stream_consume(s, (size_t)n);
    }
    return DONE;
}

static enum progress end_input(struct input *in, struct err *e)
{
    struct termios modes;
    if (!in->is_terminal || tcgetattr(in->sink.fd, &modes) < 0) {
        watch_close(&in->sink);
        return DONE;
    }
    /* After an unfinished line, the first end-of-file character only delivers that line. */
    for (bool again = true; again; in->is_mid_line = false) {
        again = in->is_mid_line && (modes.c_lflag & ICANON);
        if (write(in->sink.fd, &modes.c_cc[VEOF], 1) < 0)
            return after_failed_write(in, e);
    }
    return DONE;
}

static void step(struct stream *s)
{
    const struct writer *w = s->state;
    if (s != TAILQ_FIRST(&w->input->writers))
        return;
    struct err e;
    enum progress progress = write_inbox(s, &e);
    if (progress == DONE && s->inbox_ended && w->ends_input)
        progress = end_input(w->input, &e);
    if (progress == FAILED) {
        stream_fail(s, &e);
    } else if (progress == DONE && s->inbox_ended) {
        AUTO_BUF struct buf result = {.max = 32};
        msg_put_u64(&result, GF_OFFSET, w->input->written);
        stream_close(s, buf_slice(&result));
    }
}

static void drop(struct stream *s)
{
    const struct writer *w = s->state;
    wake_first_writer(w->input);
}

int input_open(struct input *in, struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {step, drop};
    /* With an offset it may be the retry of the very write that closed stdin. */
    bool has_offset = msg_has(request, GF_OFFSET);
    if (in->sink.fd < 0 && !has_offset)
        return refuse_closed(e);
    struct stream *last = TAILQ_LAST(&in->writers, stream_group);
    if (last && !last->inbox_ended) {
        err_set(e, &ERR_CONFLICT, "a newer write to this command's stdin took over");
        err_remedy(e, "Write to stdin from one place at a time.");
        stream_fail(last, e);
    }
    struct writer *w = mem_zalloc(sizeof *w);
    *w = (struct writer){
        .input = in,
        .has_offset = has_offset,
        .offset = msg_get_u64(request, GF_OFFSET, 0),
        .ends_input = msg_get_u64(request, GF_END, 0) != 0,
    };
    s->ops = &ops;
    s->state = w;
    stream_join(s, &in->writers);
    return 0;
}
