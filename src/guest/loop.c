#include "guest/loop.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "guest/poll_list.h"

#include <limits.h>

static int epoll_fd = -1; /* unless the poll list is used */
static struct epoll_event batch[64];
static int batch_len;
/* Soonest first. */
static TAILQ_HEAD(, timer) timers = TAILQ_HEAD_INITIALIZER(timers);

int loop_init(void)
{
    if (brands_are_used())
        return 0;
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return epoll_fd < 0 ? -1 : 0;
}

static int time_to_next_timer(void)
{
    const struct timer *next = TAILQ_FIRST(&timers);
    if (!next)
        return -1;
    int64_t left = next->due - clock_steady_ms();
    return left < 0 ? 0 : (int)min_u64((uint64_t)left, INT_MAX);
}

void loop_turn(bool may_sleep)
{
    int timeout = may_sleep ? time_to_next_timer() : 0;
    batch_len = epoll_fd < 0 ? poll_list_wait(batch, ARRAY_LEN(batch), timeout)
                             : epoll_wait(epoll_fd, batch, ARRAY_LEN(batch), timeout);
    for (int i = 0; i < batch_len; i++) {
        const struct watch *w = batch[i].data.ptr;
        if (w)
            w->ready(w->owner);
    }
    batch_len = 0;
    int64_t now = clock_steady_ms();
    for (struct timer *t; (t = TAILQ_FIRST(&timers)) && t->due <= now;) {
        timer_stop(t);
        t->fire(t->owner);
    }
}

struct watch watch_of(int fd, loop_callback *ready, void *owner)
{
    return (struct watch){.fd = fd, .ready = ready, .owner = owner};
}

void watch_want(struct watch *w, uint32_t events)
{
    if (w->fd < 0 || events == w->events)
        return;
    int change = !w->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    struct epoll_event wanted = {.events = events, .data.ptr = w};
    if (epoll_fd < 0 && change == EPOLL_CTL_ADD)
        poll_list_add(w);
    if (epoll_fd < 0 && change == EPOLL_CTL_DEL)
        poll_list_remove(w);
    if (epoll_fd < 0 || epoll_ctl(epoll_fd, change, w->fd, &wanted) == 0)
        w->events = events;
    for (int i = 0; !events && i < batch_len; i++)
        if (batch[i].data.ptr == w)
            batch[i].data.ptr = NULL;
}

void watch_close(struct watch *w)
{
    watch_want(w, 0);
    fd_drop(&w->fd);
}

void timer_start(struct timer *t, int64_t delay_ms)
{
    timer_stop(t);
    t->due = delay_ms ? clock_steady_ms() + delay_ms : 0;
    t->armed = true;
    struct timer *later = TAILQ_FIRST(&timers);
    while (later && later->due <= t->due)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, t, link);
    else
        TAILQ_INSERT_TAIL(&timers, t, link);
}

void timer_stop(struct timer *t)
{
    if (t->armed)
        TAILQ_REMOVE(&timers, t, link);
    t->armed = false;
}
