#include "guest/poll_list.h"

#include "base/mem.h"

#include <poll.h>

_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT, "a watch's events suit both calls");

/* Those that were served last come last, so that none is starved. */
static TAILQ_HEAD(, watch) watches = TAILQ_HEAD_INITIALIZER(watches);
static size_t watch_count;

void poll_list_add(struct watch *w)
{
    TAILQ_INSERT_TAIL(&watches, w, link);
    watch_count++;
}

void poll_list_remove(struct watch *w)
{
    TAILQ_REMOVE(&watches, w, link);
    watch_count--;
}

int poll_list_wait(struct epoll_event *ready, int most, int timeout)
{
    AUTO_FREE struct pollfd *fds = mem_zalloc((watch_count + 1) * sizeof *fds);
    size_t at = 0;
    struct watch *w;
    TAILQ_FOREACH (w, &watches, link)
        fds[at++] = (struct pollfd){.fd = w->fd, .events = (short)w->events};
    if (poll(fds, watch_count, timeout) < 0)
        return -1;
    int count = 0;
    at = 0;
    TAILQ_FOREACH (w, &watches, link)
        if (fds[at++].revents && count < most)
            ready[count++].data.ptr = w;
    for (int i = 0; i < count; i++) {
        poll_list_remove(ready[i].data.ptr);
        poll_list_add(ready[i].data.ptr);
    }
    return count;
}
