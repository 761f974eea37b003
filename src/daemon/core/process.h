/* process.h: the commands that have been started in a box. One that runs is a single object with
 * a task of its own; an ended one is loaded from the store. Both are counted references, and hold
 * one on their box. */
#pragma once

#include "daemon/core/door/environment.h"

#define AUTO_PROCESS __attribute__((cleanup(process_drop)))

struct process {
    unsigned references;
    struct box *box;
    struct bell changed; /* rung when it has started, been refused or ended */

    /* Stored. */
    uint32_t id;
    uint32_t run; /* the box's `runs` when it started */
    json_t *summary, *tag;
    bool tty, stdin_open;
    uint64_t pid, tree_pid; /* in the box; 0 until the guest tells */
    int64_t started_at, timeout;
    uint64_t oom_kills_before;
    json_t *result;         /* NULL until it has ended */
    uint64_t output_end[2]; /* the offsets at its exit, if the guest told */
    json_t *footprint;      /* likewise, of timeline/footprint.h */

    /* Only while it runs. */
    LIST_ENTRY(process) link;
    struct task task;
    struct listener box_changed;
    struct stream *stream;
    bool started;
    struct err refusal;
    bool killed;        /* on a client's request */
    int64_t overdue_at; /* on the steady clock: when the guest should have enforced its timeout */
    bool overdue;
    uint64_t wanted_sample;    /* 0 until its exit is known */
    struct ticket last_report; /* from the gate, of what it did on the network */
    int64_t report_overdue_at;
    struct shell_note shell;
};

struct process *process_start(struct box *box, const struct command *command, struct err *e);
/* The same, as BOX_MAIN_PROCESS. */
struct process *process_start_main(struct box *box, const struct command *command, struct err *e);
/* One that a restored guest is running already, from a record like those in the store. */
struct process *process_inherit(struct box *box, const json_t *record);
/* 0 until the guest has answered; then 1, or -1 if it refused the command. */
int process_start_outcome(const struct process *p, struct err *e);
struct process *process_find(struct box *box, uint64_t id, struct err *e);
/* The one with the lowest id above `after`, or NULL. */
struct process *process_next(struct box *box, uint64_t after, bool with_ended);
struct process *process_reference(struct process *p);
void process_drop(struct process **p);
json_t *process_describe(const struct process *p);

/* Opens a call about this process: fields are what it takes beside the process's number. */
struct stream *process_call(const struct process *p, enum guest_op op, struct slice fields,
                            struct task *owner, struct err *e);
/* Sends a signal to its process group or, with `tree`, to all that it has started. */
struct stream *process_signal(struct process *p, int number, bool tree, struct task *owner,
                              struct err *e);
/* Kills it and all that it has started, without waiting. */
void process_abandon(struct process *p);

/* Picks up the commands that ran when the last daemon died. */
void processes_adopt(struct box *box);
/* Gives a result to each that still runs, in a box that ends or restarts, and whose guest will say
 * no more. */
void processes_settle(struct box *box);
