#include "duct/duct.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"

#include <errno.h>

enum { TURN_SIZE = 256 * 1024 };

static void beat(void *context)
{
    struct duct *d = context;
    d->beat_is_due = true;
    task_wake(d->owner);
    lanes_trim(&d->lanes);
    if (!d->received.len)
        buf_free(&d->received);
    if (!d->unsent.len)
        buf_free(&d->unsent);
    if (d->tls)
        task_wake_in(&d->beat, DUCT_BEAT_MS);
}

void duct_init(struct duct *d, bool dials, struct task *owner)
{
    *d = (struct duct){
        .owner = owner,
        .received.max = FRAME_MAX_SIZE + TURN_SIZE,
        .unsent.max = TURN_SIZE,
        .taps = {{.fd = -1}, {.fd = -1}},
    };
    uint8_t session[LANES_SESSION_SIZE];
    random_bytes(session, sizeof session);
    lanes_init(&d->lanes, dials ? session : NULL);
    task_init(&d->beat, beat, d);
}

static int hang_up(struct duct *d)
{
    tls_drop(&d->tls);
    buf_free(&d->received);
    buf_free(&d->unsent);
    return -1;
}

void duct_attach(struct duct *d, struct tls **tls)
{
    hang_up(d);
    d->tls = *tls;
    *tls = NULL;
    d->heard_at = clock_steady_ms();
    lanes_reconnect(&d->lanes);
    task_wake_in(&d->beat, DUCT_BEAT_MS);
}

static void close_tap(struct duct_tap *tap)
{
    watch_drop(&tap->readable);
    watch_drop(&tap->writable);
    fd_drop(&tap->fd);
}

void duct_tap(struct duct *d, size_t lane, int fd)
{
    struct duct_tap *tap = &d->taps[lane];
    close_tap(tap);
    tap->fd = fd;
    fd_set_nonblocking(fd);
    watch_init(&tap->readable, fd, EV_READ, d->owner);
    watch_init(&tap->writable, fd, EV_WRITE, d->owner);
}

bool duct_is_up(const struct duct *d)
{
    return d->tls && d->lanes.greeted;
}

int duct_receive(struct duct *d, struct err *e)
{
    int n = d->tls ? tls_read(d->tls, &d->received, e) : 0;
    if (n <= 0)
        return n < 0 ? hang_up(d) : 0;
    d->heard_at = clock_steady_ms();
    struct slice rest = buf_slice(&d->received);
    if (!lanes_hear(&d->lanes, &rest)) {
        err_set(e, &ERR_GUEST, "the peer broke the rules of the line");
        return hang_up(d);
    }
    buf_consume(&d->received, d->received.len - rest.len);
    return 0;
}

int duct_next(struct duct *d, struct frame *out)
{
    struct buf *in = &d->lanes.lane[LANE_REQUESTS].in;
    buf_consume(in, d->frame_size);
    struct slice rest = buf_slice(in);
    enum frame_status status = frame_take(&rest, out);
    d->frame_size = in->len - rest.len;
    return status == FRAME_OK ? 1 : status == FRAME_MORE ? 0 : -1;
}

bool duct_has_room(const struct duct *d)
{
    return d->lanes.lane[LANE_REQUESTS].out.len < LANE_WINDOW;
}

bool duct_put(struct duct *d, struct frame frame)
{
    return frame_put(&d->lanes.lane[LANE_REQUESTS].out, frame);
}

bool duct_is_flushed(const struct duct *d)
{
    const struct lane *lane = &d->lanes.lane[LANE_REQUESTS];
    return duct_is_up(d) && lane->sent == lane->out.len && !d->unsent.len;
}

static void relay(struct duct_tap *tap, struct lane *lane)
{
    bool is_open = fd_flush(tap->fd, &lane->in) == 0;
    /* Small reads first, so that the many lines that only chat stay small. */
    for (size_t size = KIB(4); is_open && tap->readable.ready && lane->out.len < LANE_WINDOW;
         size = TURN_SIZE) {
        ssize_t n = fd_read_into(tap->fd, &lane->out, size);
        is_open = n > 0 || (n < 0 && errno == EAGAIN);
        tap->readable.ready = n == (ssize_t)size;
    }
    if (!is_open) {
        close_tap(tap);
        return;
    }
    watch_enable(&tap->readable, lane->out.len < LANE_WINDOW);
    watch_enable(&tap->writable, lane->in.len > 0);
}

int duct_send(struct duct *d, struct err *e)
{
    for (size_t i = 0; i < DUCT_CHANNELS; i++)
        if (d->taps[i].fd >= 0)
            relay(&d->taps[i], &d->lanes.lane[i]);
    if (!d->tls)
        return 0;
    if (d->beat_is_due && clock_steady_ms() - d->heard_at > DUCT_SILENCE_MS) {
        err_set(e, &ERR_IO, "nothing has come for %d seconds", DUCT_SILENCE_MS / 1000);
        return hang_up(d);
    }
    /* The windows bound this. */
    do {
        if (!d->unsent.len)
            lanes_speak(&d->lanes, &d->unsent, d->beat_is_due);
        d->beat_is_due = false;
        if (!d->unsent.len)
            return 0;
        if (tls_write(d->tls, &d->unsent, e) < 0)
            return hang_up(d);
    } while (!d->unsent.len);
    return 0;
}

void duct_close(struct duct *d)
{
    hang_up(d);
    for (size_t i = 0; i < DUCT_CHANNELS; i++)
        close_tap(&d->taps[i]);
    task_drop(&d->beat);
    lanes_free(&d->lanes);
    d->frame_size = 0;
}
