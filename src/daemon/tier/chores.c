/* The requests that the launcher answers once, and the sweeps. */
#include "daemon/tier/machine.h"

#include "base/log.h"
#include "base/mem.h"
#include "daemon/tier/launcher.h"
#include "wire/msg.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

struct request {
    struct chore chore; /* first, so that either pointer is the other */
    struct task task, *owner;
    const struct backend *backend;
    struct link link;
    enum launcher_op op;
    char snapshot[SNAPSHOT_ID_SIZE];
    bool has_failed;         /* and `link` is that of a further request */
    struct machine *machine; /* of a pause, until it is released */
    enum rest rest;
    LIST_ENTRY(request) entry;
};

static LIST_HEAD(, request) requests;

static int ask_about(const struct backend *backend, uint8_t tag, const char *id,
                     enum launcher_op op, struct link *link, struct task *task, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_str(&fields, tag, id);
    return link_open_to(backend, link, op, buf_slice(&fields), task, e);
}

static void finish(struct request *r, int outcome)
{
    link_close(&r->link);
    r->chore.outcome = outcome;
    if (r->owner)
        task_wake(r->owner);
}

/* Reports the failure once this further request has been answered. */
static void fail_after(struct request *r, enum launcher_op op, uint8_t tag, const char *id)
{
    r->has_failed = true;
    if (ask_about(r->backend, tag, id, op, &r->link, &r->task, &(struct err){0}) < 0)
        finish(r, -1);
}

static void hear_silence(struct request *r)
{
    struct err *e = &r->chore.failure;
    if (r->op == LAUNCHER_PAUSE) {
        err_set(e, &ERR_BOX_ENDED, "the box's processes are gone");
        /* A dying launcher can close a link before its own socket, and this failure may end the
         * box. Only one that lives answers a question about no box. */
        fail_after(r, LAUNCHER_ADOPT, LF_BOX, "");
    } else if (r->op == LAUNCHER_SNAPSHOT) {
        err_set(e, &ERR_INTERNAL, "the process that was making the snapshot died");
        err_remedy(e, "The box is as it was: try again.");
        fail_after(r, LAUNCHER_FORGET, LF_SNAPSHOT, r->snapshot);
    } else {
        err_set(e, &ERR_INTERNAL, "the launcher did not answer");
        finish(r, -1);
    }
}

static void request_step(void *context)
{
    struct request *r = context;
    struct slice m = {0};
    int heard = r->chore.outcome ? 0 : link_receive(&r->link, &m, NULL);
    if (heard == 0)
        return;
    if (r->has_failed || msg_get_err(m, &r->chore.failure) < 0) {
        finish(r, -1);
    } else if (heard < 0) {
        hear_silence(r);
    } else {
        if (r->op == LAUNCHER_SNAPSHOT || r->op == LAUNCHER_ADMIT)
            r->chore.facts =
                json_pack("{s:s,s:I,s:I}", "storage",
                          storage_kind_name((enum storage_kind)msg_get_u64(m, LF_STORAGE, 0)),
                          "size", (json_int_t)msg_get_u64(m, LF_USED_DISK, 0), "memory_size",
                          (json_int_t)msg_get_u64(m, LF_USED_MEMORY, 0));
        if (r->machine)
            r->machine->rest = r->rest;
        finish(r, 1);
    }
}

static struct request *request_new(const struct backend *backend, enum launcher_op op,
                                   struct buf *fields, const char *snapshot, struct task *owner)
{
    struct request *r = mem_zalloc(sizeof *r);
    *r = (struct request){.owner = owner, .backend = backend, .link.fd = -1, .op = op};
    snprintf(r->snapshot, sizeof r->snapshot, "%s", snapshot);
    msg_put_str(fields, LF_SNAPSHOT, snapshot);
    LIST_INSERT_HEAD(&requests, r, entry);
    task_init(&r->task, request_step, r);
    if (link_open_to(backend, &r->link, op, buf_slice(fields), &r->task, &r->chore.failure) < 0)
        finish(r, -1);
    return r;
}

struct chore *chore_snapshot(struct machine *machine, const char *id, bool durable,
                             bool with_memory, struct task *owner)
{
    AUTO_BUF struct buf fields = {.max = 128};
    msg_put_str(&fields, LF_BOX, machine->id);
    msg_put_u64(&fields, LF_FLEETING, !durable);
    msg_put_u64(&fields, LF_WITH_MEMORY, with_memory);
    return &request_new(machine->tier->backend, LAUNCHER_SNAPSHOT, &fields, id, owner)->chore;
}

struct chore *chore_admit_snapshot(const char *id, const char *tree, bool on_host,
                                   struct task *owner)
{
    AUTO_BUF struct buf fields = {.max = 256};
    msg_put_str(&fields, LF_TREE, tree);
    msg_put_u64(&fields, LF_ON_HOST, on_host);
    return &request_new(&BACKEND_LOCAL, LAUNCHER_ADMIT, &fields, id, owner)->chore;
}

struct chore *chore_remove_snapshot(const struct backend *backend, const char *id,
                                    struct task *owner)
{
    AUTO_BUF struct buf fields = {.max = 128};
    return &request_new(backend, LAUNCHER_FORGET, &fields, id, owner)->chore;
}

struct chore *chore_set_rest(struct machine *machine, enum rest rest, struct task *owner)
{
    AUTO_BUF struct buf fields = {.max = 128};
    msg_put_str(&fields, LF_BOX, machine->id);
    msg_put_u64(&fields, LF_PAUSED, rest != REST_NONE);
    msg_put_u64(&fields, LF_TO_DISK, rest == REST_ON_DISK);
    struct request *r = request_new(machine->tier->backend, LAUNCHER_PAUSE, &fields, "", owner);
    r->machine = machine;
    r->rest = rest;
    return &r->chore;
}

void chore_forget_machine(const struct machine *machine)
{
    for (struct request *r = LIST_FIRST(&requests); r; r = LIST_NEXT(r, entry))
        if (r->machine == machine)
            r->machine = NULL;
}

void chore_release(struct chore *chore)
{
    struct request *r = (struct request *)chore;
    if (!r)
        return;
    LIST_REMOVE(r, entry);
    link_close(&r->link);
    task_drop(&r->task);
    json_decref(chore->facts);
    free(r);
}

struct sweep {
    enum launcher_op list, remove;
    uint8_t tag;
    struct task task;
    struct link listing;
    const struct backend *backend;
    bool (*is_known)(const char *id);
};

/* For this machine, and for the other backend. */
static struct sweep box_sweeps[2], snapshot_sweeps[2];

static void sweep_step(void *context)
{
    struct sweep *sweep = context;
    for (struct slice m; link_receive(&sweep->listing, &m, NULL) > 0;) {
        for (struct slice value; msg_next(&m, sweep->tag, &value);) {
            char id[BOX_ID_SIZE];
            struct err e;
            struct link unheard = {.fd = -1};
            if (slice_to_str(value, id, sizeof id) && !sweep->is_known(id) &&
                ask_about(sweep->backend, sweep->tag, id, sweep->remove, &unheard, NULL, &e) < 0)
                log_line("cannot remove what is left of %s: %s", id, e.cause);
            link_close(&unheard);
        }
    }
}

static void sweep_start(struct sweep *sweep, struct sweep plan)
{
    struct err e;
    if (!sweep->is_known) {
        *sweep = plan;
        sweep->listing.fd = -1;
        task_init(&sweep->task, sweep_step, sweep);
    }
    link_close(&sweep->listing);
    if (link_open_to(sweep->backend, &sweep->listing, sweep->list, slice_str(""), &sweep->task,
                     &e) < 0)
        log_line("%s", e.cause);
}

void chore_sweep_boxes(bool (*is_known)(const char *id))
{
    sweep_start(box_sweeps, (struct sweep){LAUNCHER_LIST, LAUNCHER_DESTROY, LF_BOX,
                                           .backend = &BACKEND_LOCAL, .is_known = is_known});
}

void chore_sweep_snapshots(bool (*is_known)(const char *id))
{
    sweep_start(snapshot_sweeps, (struct sweep){LAUNCHER_SNAPSHOTS, LAUNCHER_FORGET, LF_SNAPSHOT,
                                                .backend = &BACKEND_LOCAL, .is_known = is_known});
}

void chore_sweep_again(const struct backend *backend)
{
    struct sweep *const all[] = {box_sweeps, snapshot_sweeps};
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        sweep_start(&all[i][1], (struct sweep){all[i]->list, all[i]->remove, all[i]->tag,
                                               .backend = backend, .is_known = all[i]->is_known});
}
