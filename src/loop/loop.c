#include "loop/loop.h"

#include <stdlib.h>

static void *checked(void *made)
{
    if (!made)
        abort();
    return made;
}

struct event_base *loop_base(void)
{
    static struct event_base *base;
    if (!base)
        base = checked(event_base_new());
    return base;
}

void loop_run(void)
{
    event_base_loop(loop_base(), EVLOOP_NO_EXIT_ON_EMPTY);
}

void loop_stop(void)
{
    event_base_loopexit(loop_base(), NULL);
}

static void run_step(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct task *task = argument;
    task->step(task->context);
}

void task_init(struct task *task, void (*step)(void *context), void *context)
{
    *task = (struct task){step, context, checked(evtimer_new(loop_base(), run_step, task)),
                          checked(evtimer_new(loop_base(), run_step, task))};
}

void task_wake(struct task *task)
{
    if (task && task->wakeup)
        event_active(task->wakeup, EV_TIMEOUT, 0);
}

void task_wake_in(struct task *task, int64_t ms)
{
    if (ms < 0)
        evtimer_del(task->alarm);
    else
        evtimer_add(task->alarm, &((struct timeval){ms / 1000, ms % 1000 * 1000}));
}

void task_drop(struct task *task)
{
    if (task->wakeup) {
        event_free(task->wakeup);
        event_free(task->alarm);
    }
    *task = (struct task){0};
}

static void note_ready(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct watch *watch = argument;
    watch->ready = true;
    task_wake(watch->task);
}

void watch_init(struct watch *watch, int fd, short what, struct task *task)
{
    *watch = (struct watch){.task = task};
    watch->event =
        checked(event_new(loop_base(), fd, (short)(what | EV_PERSIST), note_ready, watch));
}

void watch_enable(struct watch *watch, bool enabled)
{
    if (enabled && !watch->enabled)
        event_add(watch->event, NULL);
    if (!enabled && watch->enabled)
        event_del(watch->event);
    watch->enabled = enabled;
}

void watch_drop(struct watch *watch)
{
    if (watch->event)
        event_free(watch->event);
    *watch = (struct watch){0};
}

void bell_listen(struct bell *bell, struct listener *listener, struct task *task)
{
    listener_drop(listener);
    listener->task = task;
    LIST_INSERT_HEAD(&bell->listeners, listener, link);
}

void bell_ring(struct bell *bell)
{
    struct listener *listener;
    LIST_FOREACH (listener, &bell->listeners, link)
        task_wake(listener->task);
}

void listener_drop(struct listener *listener)
{
    if (listener->task)
        LIST_REMOVE(listener, link);
    listener->task = NULL;
}
