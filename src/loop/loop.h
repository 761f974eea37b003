/* loop.h: the one thread of a program that serves many, as state machines.
 *
 * Nothing calls back with data. Whatever changes notes the fact in its own state and wakes a task;
 * the task's step runs later from the loop, looks at everything that it waits for, and is the only
 * place that frees. So a step must expect to be run for no reason. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct task {
    void (*step)(void *context);
    void *context;
    struct event *wakeup, *alarm;
};

void task_init(struct task *task, void (*step)(void *context), void *context);
void task_wake(struct task *task);
/* Replaces the task's one alarm; a negative time only clears it. */
void task_wake_in(struct task *task, int64_t ms);
/* It is never run again. A step may drop its own task. */
void task_drop(struct task *task);

/* Wakes a task for as long as a descriptor is ready. */
struct watch {
    struct event *event;
    bool enabled;
    bool ready; /* set with each wake; the task clears it when the descriptor would block */
    struct task *task;
};

/* `what` is EV_READ or EV_WRITE. It starts disabled. */
void watch_init(struct watch *watch, int fd, short what, struct task *task);
void watch_enable(struct watch *watch, bool enabled);
/* Before the descriptor is closed. Accepts a zeroed one. */
void watch_drop(struct watch *watch);

/* Wakes any number of tasks. Both start zeroed. */
struct bell {
    LIST_HEAD(, listener) listeners;
};
struct listener {
    LIST_ENTRY(listener) link;
    struct task *task;
};

/* A listener hears one bell, which must outlive that. */
void bell_listen(struct bell *bell, struct listener *listener, struct task *task);
void bell_ring(struct bell *bell);
void listener_drop(struct listener *listener);

struct event_base *loop_base(void);
void loop_run(void);
/* After the steps that are already due. */
void loop_stop(void);
