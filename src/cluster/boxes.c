#include "cluster/boxes.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "cluster/answer.h"
#include "cluster/api/transport.h"
#include "cluster/errands.h"
#include "cluster/pools.h"
#include "cluster/records.h"
#include "cluster/settings.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct box {
    char id[BOX_ID_SIZE]; /* first, so that an id serves as a key */
    struct task task;
    struct pod *pod;
    json_t *record; /* {pod, server, enforced} */
    int adoption_fd;
    /* A start, while it waits for a pod. */
    struct candidate *candidate;
    struct launch_spec *spec;
    bool needs_gvisor;
    int start_fd;
    /* A rollback's new pod, while it takes in the snapshot's files. */
    struct pod *successor;
    json_t *next_record;
    LIST_ENTRY(box) entry;
};

static void *by_id;
static LIST_HEAD(, box) all;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct box *find(struct slice request)
{
    char id[BOX_ID_SIZE];
    struct box **found =
        msg_get_str(request, LF_BOX, id, sizeof id) ? tfind(id, &by_id, compare) : NULL;
    return found ? *found : NULL;
}

static void answer_gone(const struct box *box, int *link_fd)
{
    struct err e;
    err_set(&e, &ERR_BOX_ENDED, "the box has no pod");
    answer_error(link_fd, box && box->pod && box->pod->failure.kind ? &box->pod->failure : &e);
}

static struct line_facts facts_of(const json_t *record)
{
    const json_t *enforced = json_object_get(record, "enforced");
    return (struct line_facts){.enforced = enforced};
}

static json_t *record_of(const struct pod *pod, bool reaches_node)
{
    return json_pack("{s:s,s:o,s:{s:s,s:s,s:o,s:o,s:s,s:s}}", "pod", pod->name, "server",
                     json_lossy(slice_str(transport_server())), "enforced", "namespace",
                     settings.namespace, "pod", pod->name, "node", json_lossy(slice_str(pod->node)),
                     "runtime_class",
                     *pod->runtime_class ? json_lossy(slice_str(pod->runtime_class)) : json_null(),
                     "network_policy", "canary unreachable", "own_node",
                     reaches_node ? "reachable" : "unreachable");
}

static void end_start(struct box *box, const struct err *why)
{
    if (why)
        answer_error(&box->start_fd, why);
    fd_drop(&box->start_fd);
    candidate_release(&box->candidate);
    mem_drop(&box->spec);
}

static void give_pod(struct box *box)
{
    struct err e;
    bool reaches_node = box->candidate->reaches_node;
    struct pod *pod = candidate_take_pod(&box->candidate);
    AUTO_JSON json_t *record = record_of(pod, reaches_node);
    if (!box->pod && records_write(box->id, record, &e) < 0) {
        pod_release(&pod);
        end_start(box, &e);
        return;
    }
    *(box->pod ? &box->next_record : &box->record) = json_incref(record);
    *(box->pod ? &box->successor : &box->pod) = pod;
    struct line_facts facts = facts_of(record);
    facts.needs_gvisor = box->needs_gvisor;
    line_start(pod->line, box->spec, facts, fd_take(&box->start_fd));
    end_start(box, NULL);
}

static void drop_successor(struct box *box)
{
    pod_release(&box->successor);
    json_decref(box->next_record);
    box->next_record = NULL;
}

static void mind_successor(struct box *box)
{
    struct err e;
    if (!line_has_box(box->successor->line)) {
        if (box->successor->state == POD_FAILED)
            drop_successor(box);
        return;
    }
    if (records_write(box->id, box->next_record, &e) < 0)
        log_line("%s: the box will not outlive a restart", e.cause);
    pod_release(&box->pod);
    json_decref(box->record);
    box->pod = box->successor;
    box->record = box->next_record;
    box->successor = NULL;
    box->next_record = NULL;
}

static void box_step(void *context)
{
    struct box *box = context;
    if (box->candidate && box->candidate->state == CANDIDATE_FAILED)
        end_start(box, &box->candidate->failure);
    else if (box->candidate && box->candidate->state == CANDIDATE_FIT)
        give_pod(box);
    if (box->successor)
        mind_successor(box);
    if (box->adoption_fd < 0)
        return;
    if (!box->pod || box->pod->state == POD_FAILED)
        answer_gone(box, &box->adoption_fd);
    else if (box->pod->state == POD_OPEN)
        line_adopt(box->pod->line, box->id, facts_of(box->record), fd_take(&box->adoption_fd));
}

static struct box *box_new(const char *id)
{
    struct box *box = mem_zalloc(sizeof *box);
    snprintf(box->id, sizeof box->id, "%s", id);
    box->adoption_fd = box->start_fd = -1;
    task_init(&box->task, box_step, box);
    LIST_INSERT_HEAD(&all, box, entry);
    if (!tsearch(box, &by_id, compare))
        abort();
    return box;
}

static void on_record(const char *id, json_t *record)
{
    struct box *box = box_new(id);
    const char *pod = json_text_at(record, "pod", NULL);
    box->record = json_incref(record);
    if (pod)
        box->pod = pod_find(pod, json_text_at(record, "server", ""), &box->task);
}

int boxes_load(struct err *e)
{
    return records_load(on_record, e);
}

static int check_start(const struct box *box, const struct launch_spec *spec, struct err *e)
{
    if (box && (spec->origin != ORIGIN_ROLLBACK || box->candidate || box->successor))
        return err_set(e, &ERR_CONFLICT, "box %s has a pod already", box->id);
    return 0;
}

void boxes_start(struct slice request, int link_fd)
{
    struct err e;
    struct box *box = find(request);
    struct launch_spec *spec = mem_zalloc(sizeof *spec);
    AUTO_JSON json_t *shape = json_parse(msg_get(request, CF_POD), &e);
    if (!shape || launch_spec_get(request, spec, &e) < 0 || check_start(box, spec, &e) < 0) {
        answer_error(&link_fd, &e);
        free(spec);
        return;
    }
    box = box ? box : box_new(spec->id);
    box->spec = spec;
    box->needs_gvisor = strcmp(json_text_at(shape, "isolation", ""), "gvisor") == 0;
    box->start_fd = link_fd;
    box->candidate = pools_take(shape, &box->task);
    task_wake(&box->task);
}

void boxes_adopt(struct slice request, int link_fd)
{
    struct box *box = find(request);
    if (!box) {
        answer_gone(NULL, &link_fd);
        return;
    }
    fd_drop(&box->adoption_fd);
    box->adoption_fd = link_fd;
    task_wake(&box->task);
}

void boxes_destroy(struct slice request, int link_fd)
{
    struct err e;
    struct box *box = find(request);
    if (box && records_remove(box->id, &e) < 0) {
        answer_error(&link_fd, &e);
        return;
    }
    errand_await_deletion(box && box->pod ? box->pod->name : "", link_fd);
    if (!box)
        return;
    end_start(box, NULL);
    drop_successor(box);
    pod_release(&box->pod);
    fd_drop(&box->adoption_fd);
    json_decref(box->record);
    tdelete(box, &by_id, compare);
    LIST_REMOVE(box, entry);
    task_drop(&box->task);
    free(box);
}

/* Answers if there is none. */
static struct line *living_line(struct slice request, int link_fd)
{
    const struct box *box = find(request);
    if (box && box->pod && box->pod->state == POD_OPEN)
        return box->pod->line;
    answer_gone(box, &link_fd);
    return NULL;
}

void boxes_pause(struct slice request, int link_fd)
{
    struct line *line = living_line(request, link_fd);
    if (line)
        line_pause(line, request, link_fd);
}

void boxes_snapshot(struct slice request, int link_fd)
{
    struct line *line = living_line(request, link_fd);
    if (line)
        line_snapshot(line, request, link_fd);
}

void boxes_list(struct slice request, int link_fd)
{
    (void)request;
    struct buf ids = {.max = SIZE_MAX / 2};
    for (const struct box *box = LIST_FIRST(&all); box; box = LIST_NEXT(box, entry))
        buf_append(&ids, box->id, sizeof box->id);
    errand_list_boxes(ids, link_fd);
}

void boxes_abandon_starts(void)
{
    for (struct box *box = LIST_FIRST(&all); box; box = LIST_NEXT(box, entry)) {
        end_start(box, NULL);
        if (box->successor)
            mind_successor(box);
        drop_successor(box);
    }
}
