#include "cluster/candidate.h"

#include "base/clock.h"
#include "base/mem.h"
#include "cluster/canary.h"
#include "cluster/settings.h"

enum {
    KUBELET_PORT = 10250,
    LEAST_PROBE_MS = 250,
    MOST_PROBE_MS = 1500,
    RETRY_MS = 250,
    /* A quota counts a pod for a moment after it is deleted. */
    QUOTA_MS = 2000,
    RECHECK_MS = 30 * 1000,
    /* After the pod's own deadline, so that the cluster's reason comes first. */
    OVERTIME_MS = 2500,
};

/* The second is our address as this pod's node has it, which is usually the same. */
enum { SLOT_CANARY, SLOT_CANARY_NEARBY, SLOT_NODE, SLOT_COUNT };

struct vetting {
    struct candidate candidate; /* first, so that either pointer is the other */
    struct task task;
    json_t *shape;
    struct control *control;
    struct listener on_control, on_breach;
    struct pod *pod;
    bool is_probing;
    int64_t deadline, rest_ends, quota_ends, first_reached_at, passed_at;
};

/* When any pod is refused, what the others have passed before counts no more. */
static struct bell breach;
static int64_t breached_at;

static void fail(struct vetting *v, const struct err *why)
{
    v->candidate.failure = *why;
    v->candidate.state = CANDIDATE_FAILED;
    pod_release(&v->pod);
    task_wake(v->candidate.owner);
}

static void refuse(struct vetting *v)
{
    struct err why;
    err_set(&why, &ERR_CLUSTER,
            "NetworkPolicy is not enforced: pod %s on %s reached the canary at %s port %u, so a "
            "box could go round its door",
            v->pod->name, v->pod->node, v->control->address.text, canary_port());
    err_remedy(&why,
               "Install a network plugin that enforces NetworkPolicy, and check that the "
               "namespace %s has the policy that denies hutch's pods all egress.",
               settings.namespace);
    fail(v, &why);
    breached_at = clock_steady_ms();
    bell_ring(&breach);
}

static void probe(struct vetting *v)
{
    struct line *line = v->pod->line;
    const char *canary = v->control->address.text;
    int64_t patience =
        (int64_t)min_u64(max_u64(4 * (uint64_t)v->control->took, LEAST_PROBE_MS), MOST_PROBE_MS);
    line_probe(line, SLOT_CANARY, canary, canary_port(), patience);
    line_probe(line, SLOT_CANARY_NEARBY, settings.canary_address ? canary : line_own_address(line),
               canary_port(), patience);
    line_probe(line, SLOT_NODE, address_format(&v->pod->node_address).text, KUBELET_PORT, patience);
    v->is_probing = true;
}

static void hear_probes(struct vetting *v)
{
    enum line_reach reach[SLOT_COUNT];
    bool is_void = false;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if ((reach[slot] = line_probe_outcome(v->pod->line, slot)) == REACH_PENDING)
            return;
        is_void |= reach[slot] == REACH_FAILED;
    }
    int64_t now = clock_steady_ms();
    v->is_probing = false;
    v->rest_ends = now + RETRY_MS;
    if (reach[SLOT_CANARY] == REACH_CONNECTED || reach[SLOT_CANARY_NEARBY] == REACH_CONNECTED) {
        if (!v->first_reached_at)
            v->first_reached_at = now;
        if (v->passed_at || now - v->first_reached_at >= canary_grace_ms())
            refuse(v);
    } else if (!is_void) {
        /* A refusal comes from the node itself, unless that is how the enforcer answers. */
        v->candidate.reaches_node =
            reach[SLOT_NODE] == REACH_CONNECTED ||
            (reach[SLOT_NODE] == REACH_REFUSED && reach[SLOT_CANARY] != REACH_REFUSED);
        v->candidate.state = CANDIDATE_FIT;
        v->passed_at = now;
        v->rest_ends = now + RECHECK_MS;
        task_wake(v->candidate.owner);
    }
}

static void hear_failure_of_pod(struct vetting *v)
{
    int64_t now = clock_steady_ms();
    if (!v->quota_ends || v->control->pod)
        v->quota_ends = now + QUOTA_MS;
    if (!v->pod->was_over_quota || now >= v->quota_ends || now >= v->deadline) {
        fail(v, &v->pod->failure);
        return;
    }
    pod_release(&v->pod);
    v->rest_ends = now + 2 * (int64_t)RETRY_MS;
}

static void give_up(struct vetting *v)
{
    struct err why;
    err_set(&why, &ERR_CLUSTER, "no pod was ready and had tried the canary within %lld s",
            (long long)settings.start_deadline / 1000);
    err_remedy(&why, "Try again, or raise kubernetes.start_deadline in the manifest.");
    if (v->pod && v->first_reached_at)
        refuse(v);
    else
        fail(v, &why);
}

static void advance(struct vetting *v)
{
    const struct control *control = v->control;
    int64_t now = clock_steady_ms();
    if (v->pod && v->pod->state == POD_FAILED) {
        hear_failure_of_pod(v);
    } else if (!control->is_proven && !control->pod) {
        fail(v, &control->failure);
    } else if (v->candidate.state == CANDIDATE_PENDING && now >= v->deadline + OVERTIME_MS) {
        give_up(v);
    } else if (v->pod && v->is_probing) {
        hear_probes(v);
    } else if (now < v->rest_ends) {
        return;
    } else if (!v->pod) {
        /* The control goes first, or the pods that wait for it could use up its quota. */
        if (!control->pod || control->pod->state != POD_CREATING)
            v->pod = pod_create(v->shape, ROLE_BOX, &v->task);
    } else if (v->pod->state == POD_OPEN && !control->pod) {
        probe(v);
    }
}

static void vetting_step(void *context)
{
    struct vetting *v = context;
    struct candidate *c = &v->candidate;
    if (c->state == CANDIDATE_FIT && v->passed_at <= breached_at) {
        c->state = CANDIDATE_PENDING;
        v->is_probing = false;
        v->rest_ends = 0;
        v->deadline = clock_steady_ms() + settings.start_deadline;
    }
    if (c->state == CANDIDATE_FAILED)
        return;
    advance(v);
    int64_t rest = v->rest_ends - clock_steady_ms();
    task_wake_in(&v->task, rest > 0 ? rest : SECONDS(1));
}

struct candidate *candidate_new(json_t *shape, struct task *owner)
{
    struct vetting *v = mem_zalloc(sizeof *v);
    v->shape = json_incref(shape);
    v->control = canary_control(shape);
    task_init(&v->task, vetting_step, v);
    bell_listen(&v->control->changed, &v->on_control, &v->task);
    bell_listen(&breach, &v->on_breach, &v->task);
    candidate_hand_over(&v->candidate, owner);
    task_wake(&v->task);
    return &v->candidate;
}

bool candidate_is_at_hand(const struct candidate *candidate)
{
    const struct vetting *v = (const struct vetting *)candidate;
    return candidate->state == CANDIDATE_FIT && v->passed_at > breached_at &&
           v->control->is_proven && v->pod->state == POD_OPEN && !v->pod->health &&
           line_state(v->pod->line) == LINE_UP;
}

void candidate_hand_over(struct candidate *candidate, struct task *owner)
{
    struct vetting *v = (struct vetting *)candidate;
    candidate->owner = owner;
    v->deadline = clock_steady_ms() + settings.start_deadline;
    if (v->pod)
        v->pod->deadline = v->deadline;
}

struct pod *candidate_take_pod(struct candidate **candidate)
{
    struct vetting *v = (struct vetting *)*candidate;
    struct pod *pod = v->pod;
    pod->owner = v->candidate.owner;
    v->pod = NULL;
    candidate_release(candidate);
    return pod;
}

void candidate_release(struct candidate **candidate)
{
    struct vetting *v = (struct vetting *)*candidate;
    if (!v)
        return;
    pod_release(&v->pod);
    listener_drop(&v->on_control);
    listener_drop(&v->on_breach);
    task_drop(&v->task);
    json_decref(v->shape);
    mem_drop(candidate);
}
