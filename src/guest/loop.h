/* loop.h: the guest's event loop. Watches and timers live inside their owners, which must close or
 * stop them before they are freed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

typedef void loop_callback(void *owner);

struct watch {
    int fd; /* owned; -1 when closed */
    uint32_t events;
    loop_callback *ready;
    void *owner;
    TAILQ_ENTRY(watch) link;
};

struct timer {
    loop_callback *fire;
    void *owner;
    bool armed;
    int64_t due;
    TAILQ_ENTRY(timer) link;
};

int loop_init(void);
/* Waits for descriptors or the next timer, unless told not to, and makes the calls that are due. */
void loop_turn(bool may_sleep);

struct watch watch_of(int fd, loop_callback *ready, void *owner);
/* EPOLLIN, EPOLLOUT, both, or 0 to hear nothing. Does nothing on a closed watch. */
void watch_want(struct watch *w, uint32_t events);
void watch_close(struct watch *w);

/* Replaces the earlier time. A delay of 0 defers a call to the end of this turn, which is how a
 * module tells its owner of a change without being re-entered. */
void timer_start(struct timer *t, int64_t delay_ms);
void timer_stop(struct timer *t);
