#include "daemon/core/code/code.h"

#include "base/mem.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

/* With room for each language's own. Any command can carry a kernel's tag. */
enum { MOST_ADOPTED = CODE_MAX_CONTEXTS + 3 };

static LIST_HEAD(, context) contexts;

static void context_step(void *argument)
{
    struct context *c = argument;
    task_wake_in(&c->task, cells_step(c));
    if (!TAILQ_EMPTY(&c->cells) || (!c->is_removed && !c->box->reason))
        return;
    LIST_REMOVE(c, link);
    listener_drop(&c->box_changed);
    listener_drop(&c->kernel_changed);
    task_drop(&c->task);
    process_drop(&c->kernel);
    box_drop(&c->box);
    free(c->id);
    free(c->cwd);
    free(c);
}

/* Takes the strings of `described`. */
static struct context *add(struct box *box, struct context described)
{
    struct context *c = mem_zalloc(sizeof *c);
    *c = described;
    c->box = box_reference(box);
    TAILQ_INIT(&c->cells);
    task_init(&c->task, context_step, c);
    bell_listen(&box->changed, &c->box_changed, &c->task);
    LIST_INSERT_HEAD(&contexts, c, link);
    task_wake(&c->task);
    return c;
}

static struct context *next_known(const struct box *box, struct context *previous)
{
    struct context *c = previous ? LIST_NEXT(previous, link) : LIST_FIRST(&contexts);
    while (c && (c->box != box || c->is_removed))
        c = LIST_NEXT(c, link);
    return c;
}

static struct context *find_known(const struct box *box, const char *id)
{
    struct context *c = next_known(box, NULL);
    while (c && strcmp(c->id, id) != 0)
        c = next_known(box, c);
    return c;
}

/* Kernels that another daemon started, or that came with a snapshot's memory. */
static void adopt_kernels(struct box *box)
{
    size_t count = 0;
    for (struct context *c = NULL; (c = next_known(box, c));)
        count++;
    struct process *p;
    LIST_FOREACH (p, &box->processes, link) {
        struct context tagged = {0};
        if (p->killed || !kernel_read_tag(p, &tagged))
            continue;
        struct context *c = find_known(box, tagged.id);
        if (c || count >= MOST_ADOPTED) {
            free(tagged.id);
            free(tagged.cwd);
        } else {
            c = add(box, tagged);
            count++;
        }
        if (!c || (c->kernel && !c->kernel->result) || !TAILQ_EMPTY(&c->cells))
            continue;
        listener_drop(&c->kernel_changed);
        process_drop(&c->kernel);
        c->kernel = process_reference(p);
        c->offsets[0] = c->offsets[1] = OUTPUT_OLDEST;
    }
}

struct context *context_next(struct box *box, struct context *previous)
{
    if (!previous)
        adopt_kernels(box);
    return next_known(box, previous);
}

struct context *context_find(struct box *box, const char *id, struct err *e)
{
    if (box_check_alive(box, e) < 0)
        return NULL;
    adopt_kernels(box);
    struct context *c = find_known(box, id);
    const struct language *language = c ? NULL : language_find(id, e);
    if (language)
        return add(box, (struct context){.id = mem_strdup(id), .language = language});
    if (!c)
        err_set(e, &ERR_NO_CONTEXT, "box %s has no context '%.100s'", box->id, id);
    return c;
}

struct context *context_create(struct box *box, const struct language *language, const char *cwd,
                               struct err *e)
{
    size_t count = 0;
    for (struct context *c = NULL; (c = context_next(box, c));)
        count++;
    if (count >= CODE_MAX_CONTEXTS) {
        err_set(e, &ERR_LIMIT, "box %s has %d contexts, which is the most", box->id,
                CODE_MAX_CONTEXTS);
        err_remedy(e, "Remove one first.");
        return NULL;
    }
    char id[13];
    random_hex(id, sizeof id);
    struct context *c = add(box, (struct context){.id = mem_strdup(id),
                                                  .language = language,
                                                  .cwd = cwd ? mem_strdup(cwd) : NULL});
    c->kernel = kernel_start(c, e);
    c->is_removed = !c->kernel;
    return c->kernel ? c : NULL;
}

json_t *context_describe(const struct context *c)
{
    return json_pack("{s:s,s:s,s:s?}", "id", c->id, "language", language_name(c->language), "cwd",
                     c->cwd);
}

void context_restart(struct context *c)
{
    if (c->kernel && !c->kernel->result)
        process_abandon(c->kernel);
    /* A cell that runs is told of the loss. The next is not: it was asked for. */
    if (TAILQ_EMPTY(&c->cells)) {
        listener_drop(&c->kernel_changed);
        process_drop(&c->kernel);
    }
    c->cell_count = 0;
    task_wake(&c->task);
}

void context_remove(struct context *c)
{
    context_restart(c);
    c->is_removed = true;
}
