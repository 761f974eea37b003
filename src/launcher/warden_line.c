#include "launcher/warden_line.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "wire/msg.h"

#include <errno.h>
#include <poll.h>

/* Each request has one answer, so a warden cannot keep its keeper busy. */
static void receive(struct warden_line *line, struct buf *m)
{
    ssize_t n = packet_receive(line->fd, m, NULL);
    if (n < 0 && errno == EAGAIN)
        return;
    uint64_t serial = n > 0 ? msg_get_u64(buf_slice(m), WF_SERIAL, 0) : 0;
    if (serial > line->answered && serial <= line->asked) {
        line->answered = serial;
        return;
    }
    line->lost = true;
    if (n <= 0 || msg_get_err(buf_slice(m), &line->last_words) == 0)
        err_set(&line->last_words, &ERR_INTERNAL, "the sandbox's warden has died");
}

void warden_line_hear(struct warden_line *line)
{
    AUTO_BUF struct buf m = WARDEN_MESSAGE;
    if (!line->lost)
        receive(line, &m);
}

static int await_answer(struct warden_line *line, int64_t patience, struct buf *m, struct err *e)
{
    int64_t give_up = clock_steady_ms() + patience;
    while (!line->lost && line->answered < line->asked) {
        int64_t left = give_up - clock_steady_ms(), life = line->deadline - clock_wall_ms();
        if (life <= 0)
            return err_set(e, &ERR_BOX_ENDED, "the box's time was up before its sandbox answered");
        if (left <= 0)
            return err_set(e, &ERR_INTERNAL, "the sandbox did not answer within %lld ms",
                           (long long)patience);
        struct pollfd watched[] = {{line->fd, POLLIN, 0}, {line->stop_fd, POLLIN, 0}};
        poll(watched, ARRAY_LEN(watched), (int)(left < life ? left : life));
        if (watched[1].revents)
            return err_set(e, &ERR_BOX_ENDED, "the box was removed meanwhile");
        if (watched[0].revents)
            receive(line, m);
    }
    if (!line->lost)
        return msg_get_err(buf_slice(m), e);
    *e = line->last_words;
    return -1;
}

int warden_line_call(struct warden_line *line, enum warden_op op, const struct buf *fields,
                     int64_t patience, struct buf *answer, struct err *e)
{
    AUTO_BUF struct buf request = WARDEN_MESSAGE, unwanted = WARDEN_MESSAGE;
    msg_put_u64(&request, WF_OP, op);
    msg_put_u64(&request, WF_SERIAL, ++line->asked);
    if (fields)
        buf_append(&request, fields->data, fields->len);
    if (request.overflowed || (fields && fields->overflowed))
        return err_set(e, &ERR_INTERNAL, "a request to the sandbox is too large");
    /* A warden that has gone has left its last words to be read. */
    if (packet_send(line->fd, buf_slice(&request), NULL) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return err_sys(e, "reach the sandbox's warden");
    return await_answer(line, patience, answer ? answer : &unwanted, e);
}
