#include "warden/line.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "warden/driver.h"
#include "warden/tail.h"
#include "wire/frame.h"
#include "wire/msg.h"

#include <poll.h>
#include <sys/socket.h>

static int line_fd = -1;
static struct buf in = {.max = FRAME_MAX_SIZE}, out = {.max = FRAME_MAX_SIZE};
static uint32_t stream;

int line_open(struct sandbox *s, struct err *e)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        fd_set_nonblocking(ends[0]) < 0)
        return err_sys(e, "make the steward's channel");
    fd_drop(&line_fd);
    fd_drop(&s->steward_fd);
    line_fd = ends[0];
    s->steward_fd = ends[1];
    buf_free(&in);
    buf_free(&out);
    /* A restored steward may yet answer what another warden asked. */
    random_bytes(&stream, sizeof stream);
    stream >>= 1;
    return 0;
}

/* Skips late answers. What is not a frame is output: under gVisor, this is also stderr. */
static bool take_answer(struct slice *answer)
{
    for (;;) {
        struct slice rest = buf_slice(&in);
        struct frame frame;
        enum frame_status status = frame_take(&rest, &frame);
        if (status == FRAME_MORE)
            return false;
        bool ours = status == FRAME_OK && frame.type == FRAME_CLOSE && frame.stream == stream &&
                    frame.payload.len <= LINE_MAX_ANSWER;
        static struct buf kept = {.max = LINE_MAX_ANSWER};
        if (ours) {
            buf_consume(&kept, kept.len);
            buf_append(&kept, frame.payload.ptr, frame.payload.len);
            *answer = buf_slice(&kept);
        }
        if (status == FRAME_BAD)
            tail_add(slice_of(in.data, 1));
        buf_consume(&in, status == FRAME_BAD ? 1 : in.len - rest.len);
        if (ours)
            return true;
    }
}

void line_drain(void)
{
    fd_read_into(line_fd, &in, KIB(64));
    for (struct slice late; take_answer(&late);)
        continue;
}

int line_exchange(struct sandbox *s, enum steward_op op, struct slice request, int64_t patience,
                  struct slice *answer, struct err *e)
{
    int64_t deadline = clock_steady_ms() + patience;
    bool asked = frame_put(&out, (struct frame){FRAME_OPEN, (uint8_t)op, ++stream, request});
    while (asked && fd_flush(line_fd, &out) == 0) {
        int ready = sandbox_wait(s, line_fd, out.len ? POLLIN | POLLOUT : POLLIN, deadline, e);
        if (ready < 0)
            return -1;
        if (fd_read_into(line_fd, &in, KIB(64)) == 0)
            break;
        if (take_answer(answer))
            return 1;
        if (clock_steady_ms() >= deadline)
            break;
    }
    /* If the channel has closed, the sandbox is about to end, and that tells more. */
    if (sandbox_wait(s, -1, 0, deadline, e) < 0)
        return -1;
    sandbox_fail(s, e, "the box's kernel under %s did not answer within %g seconds",
                 s->driver->name, (double)patience / 1000);
    return 0;
}

int line_ask(struct sandbox *s, enum steward_op op, struct slice request, int64_t patience,
             struct slice *answer, struct err *e)
{
    struct slice got;
    if (line_exchange(s, op, request, patience, &got, e) <= 0 || msg_get_err(got, e) < 0)
        return -1;
    if (answer)
        *answer = got;
    return 0;
}
