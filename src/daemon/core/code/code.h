/* code.h: running cells of code in a box, in contexts that keep their variables.
 *
 * A context is a kernel of wire/cell.h and a queue of cells. The kernel's tag describes its
 * context, so one outlives the daemon, and comes along in a fork that keeps processes. */
#pragma once

#include "daemon/core/output.h"
#include "wire/cell.h"

enum { CODE_MAX_CONTEXTS = 32, CODE_MAX_WAITING = 64 };

struct cell;

struct context {
    LIST_ENTRY(context) link;
    struct box *box;
    char *id, *cwd; /* the second may be NULL */
    const struct language *language;
    struct process *kernel; /* NULL until it is needed, and after its end has been told */
    uint64_t offsets[2];    /* in its output, up to which all has been read */
    int64_t cell_count;
    bool is_removed;
    struct task task;
    struct listener box_changed, kernel_changed;
    TAILQ_HEAD(, cell) cells; /* the first one runs */
    size_t waiting;
};

/* kernel.c */
const struct language *language_find(const char *name, struct err *e);
const char *language_name(const struct language *language);
struct process *kernel_start(const struct context *context, struct err *e);
/* Whether it is a kernel; if so, the id, language and cwd are filled in, for the caller to free. */
bool kernel_read_tag(const struct process *p, struct context *out);

/* context.c. A context is lent: it goes with its box, or once it is removed. */
/* Each language has one whose id is that language's name, and which is made when it is needed. */
struct context *context_find(struct box *box, const char *id, struct err *e);
struct context *context_create(struct box *box, const struct language *language, const char *cwd,
                               struct err *e);
/* Start with NULL. */
struct context *context_next(struct box *box, struct context *previous);
json_t *context_describe(const struct context *context);
/* Kills its kernel, so that the next cell has a new one. */
void context_restart(struct context *context);
void context_remove(struct context *context);

/* cell.c */
/* `request` has `code`, and may have `env` and `timeout`. */
struct cell *cell_submit(struct context *context, const json_t *request, struct task *owner,
                         struct err *e);
/* 1 with the next of the API's CodeItems, of which the last is an "end"; 0 until the owner is
 * woken; or -1 if the cell could not be run. */
int cell_next(struct cell *cell, json_t **item, struct err *e);
/* Takes a struct cell, or NULL. One that still runs is interrupted. */
void cell_release(void *cell);
void cells_interrupt(struct context *context);
/* For the context's task. Returns the milliseconds until it is needed again, or -1. */
int64_t cells_step(struct context *context);
