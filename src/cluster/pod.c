#include "cluster/pod.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "cluster/api/call.h"
#include "cluster/api/follow.h"
#include "cluster/api/transport.h"
#include "cluster/settings.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TICK_MS = 500,
    FALTERING_MS = 20 * 1000, /* the kubelet's second try comes after 10 s */
    EVENTS_MS = 2000,
    SILENCE_MS = 120 * 1000, /* longer than a cluster takes to miss a node */
};

struct tracked {
    struct pod pod; /* first, so that either pointer is the other */
    struct task task;
    struct call *creation, *events;
    bool exists;     /* the API server has said so */
    bool is_awaited; /* by the listing that is under way */
    bool was_found;
    struct err trouble; /* for its health */
    int64_t faltering_since, silent_since;
    LIST_ENTRY(tracked) entry;
};

static void *by_name;
static LIST_HEAD(, tracked) all;
static bool is_listing;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void fail(struct tracked *t, const struct err *why)
{
    t->pod.failure = *why;
    t->pod.state = POD_FAILED;
    call_release(&t->creation);
    call_release(&t->events);
    if (t->pod.line && line_state(t->pod.line) != LINE_ENDED)
        line_lose(t->pod.line, why);
}

static void hear_creation(struct tracked *t)
{
    struct call *call = t->creation;
    /* The name is random, so a pod that has it comes from a try whose answer was lost. */
    t->exists |=
        call->outcome > 0 || strcmp(json_text_at(call->reply, "reason", ""), "AlreadyExists") == 0;
    if (t->exists) {
        call_release(&t->creation);
        t->pod.state = POD_STARTING;
    } else if (call->outcome < 0) {
        t->pod.was_over_quota = strstr(call->failure.cause, "exceeded quota");
        reasons_advise(&call->failure);
        fail(t, &call->failure);
    }
}

/* Only an event tells why a node cannot make a pod's sandbox. */
static void explain_lateness(struct tracked *t)
{
    if (!t->events) {
        AUTO_FREE char *query = mem_format(
            "?limit=50&fieldSelector=type%%3DWarning,involvedObject.name%%3D%s", t->pod.name);
        AUTO_FREE char *path = settings_path("events", query);
        t->events = call_start("GET", path, NULL, EVENTS_MS, &t->task);
    }
    if (!t->events->outcome)
        return;
    struct err why;
    err_set(&why, &ERR_CLUSTER, "pod %s did not start within %lld s", t->pod.name,
            (long long)settings.start_deadline / 1000);
    err_remedy(&why, "If its image is large, raise kubernetes.start_deadline in the manifest.");
    if (!reasons_add_warning(t->events->reply, &why) && t->pod.line) {
        err_set(&why, &ERR_CLUSTER, "pod %s on %s does not answer: %s", t->pod.name, t->pod.node,
                line_trouble(t->pod.line)->cause);
        err_remedy(&why, "The daemon must have a route to the pods' addresses, and their "
                         "NetworkPolicy must admit it.");
    }
    fail(t, &why);
}

static void await_start(struct tracked *t)
{
    struct pod *pod = &t->pod;
    int64_t now = clock_steady_ms();
    if (pod->line && (t->was_found || line_state(pod->line) == LINE_UP)) {
        pod->state = POD_OPEN;
        call_release(&t->events);
    } else if (t->was_found) {
        return;
    } else if (follow_is_refused() || (now >= pod->deadline && follow_trouble())) {
        fail(t, follow_trouble());
    } else if (pod->health == HEALTH_FALTERING
                   ? now - t->faltering_since >= FALTERING_MS || now >= pod->deadline
                   : pod->health && now >= pod->deadline) {
        fail(t, &t->trouble);
    } else if (now >= pod->deadline) {
        explain_lateness(t);
    }
}

/* Neither a broken line nor a node that does not report is the end of a box, but both are. While
 * we cannot reach the API server either, it may be we who are cut off. */
static void mind_line(struct tracked *t)
{
    struct pod *pod = &t->pod;
    int64_t now = clock_steady_ms();
    if (line_state(pod->line) == LINE_UP) {
        t->silent_since = 0;
        return;
    }
    if (!t->silent_since || follow_trouble())
        t->silent_since = now;
    if (pod->health == HEALTH_CUT_OFF && line_down_for(pod->line) > SECONDS(5)) {
        fail(t, &t->trouble);
    } else if (now - t->silent_since > SILENCE_MS) {
        struct err why;
        err_set(&why, &ERR_CLUSTER, "pod %s on %s has not answered for %d s: %s", pod->name,
                pod->node, SILENCE_MS / 1000, line_trouble(pod->line)->cause);
        err_remedy(&why, "Make a new box, and check the network between the daemon and that node.");
        fail(t, &why);
    }
}

static void tracked_step(void *context)
{
    struct tracked *t = context;
    struct pod *pod = &t->pod;
    if (pod->state == POD_CREATING)
        hear_creation(t);
    if (pod->state != POD_FAILED && pod->health == HEALTH_ENDED)
        fail(t, &t->trouble);
    if (pod->state != POD_FAILED && pod->line && line_state(pod->line) == LINE_ENDED)
        fail(t, line_trouble(pod->line));
    if (pod->state == POD_STARTING)
        await_start(t);
    if (pod->state == POD_OPEN)
        mind_line(t);
    bool waits = pod->state == POD_OPEN ? t->silent_since != 0 : pod->state == POD_STARTING;
    task_wake_in(&t->task, waits ? TICK_MS : -1);
    task_wake(pod->owner);
}

static void note_health(struct tracked *t, const json_t *object, bool is_gone)
{
    struct err why = {0};
    enum health health = reasons_judge(object, is_gone, &why);
    bool goes_on_faltering = health == HEALTH_FALTERING && t->faltering_since;
    /* The back-off that follows a failed pull says less than the failure did. */
    if (!goes_on_faltering || !strstr(why.cause, "BackOff") || t->pod.health != health)
        t->trouble = why;
    if (!goes_on_faltering)
        t->faltering_since = health == HEALTH_FALTERING ? clock_steady_ms() : 0;
    t->pod.health = health;
}

static void observe(struct tracked *t, const json_t *object, bool is_gone)
{
    struct pod *pod = &t->pod;
    const json_t *spec = json_object_get(object, "spec");
    t->exists = true;
    t->is_awaited = false;
    task_wake(&t->task);
    if (pod->health == HEALTH_ENDED || pod->state == POD_FAILED)
        return;
    note_health(t, object, is_gone);
    snprintf(pod->node, sizeof pod->node, "%s", json_text_at(spec, "nodeName", ""));
    snprintf(pod->runtime_class, sizeof pod->runtime_class, "%s",
             json_text_at(spec, "runtimeClassName", ""));
    address_parse(slice_str(json_text_at(json_object_get(object, "status"), "hostIP", "")),
                  &pod->node_address);
    if (!pod->line && pod->health != HEALTH_ENDED && line_can_open(object) &&
        !(pod->line = line_open(object, &t->task, &t->trouble)))
        pod->health = HEALTH_ENDED;
}

/* The server first marks a pod as having no grace left, and then removes it. If it fails between
 * the two, only another DELETE helps. A watch shows that mark of every pod, but a listing should
 * not. */
static bool is_going_by_itself(const json_t *metadata)
{
    const json_t *grace = json_object_get(metadata, "deletionGracePeriodSeconds");
    return grace && json_integer_value(grace) == 0 &&
           (!is_listing || json_array_size(json_object_get(metadata, "finalizers")));
}

static void on_sight(const json_t *object, bool is_gone)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const char *name = json_text_at(metadata, "name", "");
    const char *owner = json_text_at(json_object_get(metadata, "labels"), LABEL_INSTALLATION, "");
    struct tracked **found = tfind(name, &by_name, compare);
    if (found)
        observe(*found, object, is_gone);
    else if (!is_gone && !is_going_by_itself(metadata) && strcmp(owner, settings.installation) == 0)
        reaper_add(name);
}

static void on_listing_begun(void)
{
    is_listing = true;
    for (struct tracked *t = LIST_FIRST(&all); t; t = LIST_NEXT(t, entry))
        t->is_awaited = t->exists;
}

static void on_listing_ended(void)
{
    is_listing = false;
    for (struct tracked *t = LIST_FIRST(&all); t; t = LIST_NEXT(t, entry))
        if (t->is_awaited)
            observe(t, NULL, true);
}

void pods_follow(void)
{
    static const struct follower FOLLOWER = {on_listing_begun, on_sight, on_listing_ended};
    AUTO_FREE char *query =
        mem_format("?labelSelector=" LABEL_INSTALLATION "%%3D%s", settings.installation);
    AUTO_FREE char *path = settings_path("pods", query);
    follow_start(path, &FOLLOWER);
}

static struct tracked *track(const char *name, struct task *owner)
{
    struct tracked *t = mem_zalloc(sizeof *t);
    snprintf(t->pod.name, sizeof t->pod.name, "%s", name);
    t->pod.owner = owner;
    task_init(&t->task, tracked_step, t);
    LIST_INSERT_HEAD(&all, t, entry);
    if (!tsearch(t, &by_name, compare))
        abort();
    return t;
}

json_t *pod_describe(const json_t *shape, enum pod_role role, struct err *e)
{
    json_t *object = line_pod_json(shape, e);
    if (!object)
        return NULL;
    char suffix[17];
    random_hex(suffix, sizeof suffix);
    json_t *metadata = json_object_get(object, "metadata");
    json_t *labels =
        json_pack("{s:s,s:s,s:s,s:s}", "app.kubernetes.io/name", "hutch-box",
                  "app.kubernetes.io/managed-by", "hutch", LABEL_INSTALLATION,
                  settings.installation, "hutch/role", role == ROLE_CONTROL ? "control" : "box");
    json_object_update_missing(labels, json_object_get(metadata, "labels"));
    json_object_set_new(metadata, "labels", labels);
    json_object_set_new(metadata, "name",
                        json_sprintf("hutch-%s%s", role == ROLE_CONTROL ? "control-" : "", suffix));
    return object;
}

struct pod *pod_create(const json_t *shape, enum pod_role role, struct task *owner)
{
    struct err e;
    AUTO_JSON json_t *object = pod_describe(shape, role, &e);
    AUTO_FREE char *path = settings_path("pods", "");
    struct tracked *t = track(json_text_at(json_object_get(object, "metadata"), "name", ""), owner);
    t->pod.deadline = clock_steady_ms() + settings.start_deadline;
    if (object) {
        t->creation = call_start("POST", path, object, settings.start_deadline, &t->task);
    } else {
        fail(t, &e);
        task_wake(owner);
    }
    return &t->pod;
}

struct pod *pod_find(const char *name, const char *server, struct task *owner)
{
    struct tracked *t = track(name, owner);
    t->pod.state = POD_STARTING;
    t->was_found = true;
    t->exists = !transport_server() || strcmp(server, transport_server()) == 0;
    if (!t->exists)
        log_line("pod %s was made through %s, and the API server is now %s", name, server,
                 transport_server());
    return &t->pod;
}

void pod_release(struct pod **pod)
{
    struct tracked *t = (struct tracked *)*pod;
    if (!t)
        return;
    /* If a request that we gave up on creates it after all, it is an orphan like any other. */
    if (t->exists || t->creation)
        reaper_add(t->pod.name);
    line_close(t->pod.line);
    call_release(&t->creation);
    call_release(&t->events);
    tdelete(t, &by_name, compare);
    LIST_REMOVE(t, entry);
    task_drop(&t->task);
    mem_drop(pod);
}
