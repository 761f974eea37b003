#include "cluster/reasons.h"

#include "base/mem.h"
#include "cluster/line/line.h"

#include <string.h>

#define FOR_IMAGES                                                                                 \
    "Check the image's name, and kubernetes.pull_policy and pull_secrets in the manifest."

static bool says(const json_t *object, const char *key, const char *value)
{
    return strcmp(json_text_at(object, key, ""), value) == 0;
}

/* As in "Evicted: The node was low on resource: memory." */
static void quote(struct err *why, const char *what, const json_t *account, const char *remedy)
{
    const char *message = json_text_at(account, "message", "");
    err_set(why, &ERR_CLUSTER, "%s: %s%s%s", what, json_text_at(account, "reason", "Unknown"),
            *message ? ": " : "", message);
    err_remedy(why, "%s", remedy);
}

static const json_t *condition(const json_t *status, const char *type, const char *value)
{
    const json_t *all = json_object_get(status, "conditions");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (says(json_array_get(all, i), "type", type) &&
            says(json_array_get(all, i), "status", value))
            return json_array_get(all, i);
    return NULL;
}

/* The containers run one after another. This is the first that has not done its part. */
static const json_t *current_container(const json_t *status)
{
    const json_t *inits = json_object_get(status, "initContainerStatuses");
    for (size_t i = 0; i < json_array_size(inits); i++) {
        const json_t *state = json_object_get(json_array_get(inits, i), "state");
        const json_t *end = json_object_get(state, "terminated");
        /* One that runs may be a webhook's sidecar, which never ends. */
        if (!json_object_get(state, "running") && (!end || json_integer_at(end, "exitCode") != 0))
            return json_array_get(inits, i);
    }
    const json_t *others = json_object_get(status, "containerStatuses");
    for (size_t i = 0; i < json_array_size(others); i++)
        if (says(json_array_get(others, i), "name", LINE_BOX_CONTAINER))
            return json_array_get(others, i);
    return NULL;
}

static const json_t *current_state(const json_t *status, const char *state)
{
    return json_object_get(json_object_get(current_container(status), "state"), state);
}

static bool is_final_answer_of_registry(const char *message)
{
    static const char *const WORDS[] = {"not found",     "manifest unknown",
                                        "unauthorized",  "access denied",
                                        "403 Forbidden", "no match for platform"};
    for (size_t i = 0; i < ARRAY_LEN(WORDS); i++)
        if (strcasestr(message, WORDS[i]))
            return true;
    return false;
}

static enum health judge_waiting(const json_t *waiting, struct err *why)
{
    const char *reason = json_text_at(waiting, "reason", "");
    if (strstr(reason, "Image") || strcmp(reason, "RegistryUnavailable") == 0) {
        quote(why, "the pod's image cannot be pulled", waiting, FOR_IMAGES);
        return strcmp(reason, "InvalidImageName") == 0 ||
                       strcmp(reason, "ErrImageNeverPull") == 0 ||
                       is_final_answer_of_registry(json_text_at(waiting, "message", ""))
                   ? HEALTH_ENDED
                   : HEALTH_FALTERING;
    }
    if (!strstr(reason, "Error"))
        return HEALTH_SOUND;
    quote(why, "the pod's container cannot be made", waiting,
          "Check that the image suits the node, and read the kubelet's log there.");
    return HEALTH_FALTERING;
}

static enum health judge_exit(const json_t *status, struct err *why)
{
    const json_t *container = current_container(status), *end = current_state(status, "terminated");
    if (!end)
        return HEALTH_SOUND;
    AUTO_FREE char *what =
        mem_format("the pod's container '%s' ended with status %d",
                   json_text_at(container, "name", ""), (int)json_integer_at(end, "exitCode"));
    quote(why, what, end,
          says(end, "reason", "OOMKilled") ? "Make the box with a larger --memory."
          : says(container, "name", LINE_DELIVER_CONTAINER)
              ? "Check that kubernetes.runtime_image is the image of this version of hutch."
          : says(container, "name", LINE_PREPARE_CONTAINER)
              ? "Check the box's image, and that --disk has room for what is copied from it."
              : "Make a new box.");
    return HEALTH_ENDED;
}

/* What was done to the pod comes before how its containers took it. */
static enum health judge_fate(const json_t *pod, bool is_gone, struct err *why)
{
    const json_t *status = json_object_get(pod, "status");
    const json_t *disruption = condition(status, "DisruptionTarget", "True");
    bool is_deleted =
        is_gone || json_object_get(json_object_get(pod, "metadata"), "deletionTimestamp");
    if (says(status, "phase", "Failed") && json_object_get(status, "reason")) {
        const char *message = json_text_at(status, "message", "");
        quote(why, "the cluster ended the pod", status,
              strstr(message, "EmptyDir") || strstr(message, "ephemeral local storage")
                  ? "Make the box with a larger --disk."
                  : "Make a new box. If this recurs, see `kubectl describe node`.");
    } else if (disruption && (is_deleted || current_state(status, "terminated"))) {
        quote(why, "the pod was evicted", disruption, "Make a new box.");
    } else if (is_deleted) {
        err_set(why, &ERR_CLUSTER, "the pod was deleted, and not by hutch");
        err_remedy(why, "Make a new box.");
    } else if (judge_exit(status, why) == HEALTH_SOUND) {
        if (!says(status, "phase", "Failed") && !says(status, "phase", "Succeeded"))
            return HEALTH_SOUND;
        quote(why, "the pod has ended", status, "Make a new box.");
    }
    return HEALTH_ENDED;
}

enum health reasons_judge(const json_t *pod, bool is_gone, struct err *why)
{
    const json_t *status = json_object_get(pod, "status");
    const json_t *unscheduled = condition(status, "PodScheduled", "False");
    enum health health = judge_fate(pod, is_gone, why);
    if (!health)
        health = judge_waiting(current_state(status, "waiting"), why);
    if (!health && unscheduled) {
        quote(why, "no node can take the pod", unscheduled,
              "Add nodes, ask for less, or check kubernetes.isolation in the manifest.");
        health = HEALTH_HINDERED;
    }
    /* The node controller clears Ready, and only the kubelet could clear the other. */
    if (!health && condition(status, "Ready", "False") &&
        condition(status, "ContainersReady", "True")) {
        err_set(why, &ERR_CLUSTER, "the pod's node is lost: the cluster has marked %s not ready",
                json_text_at(json_object_get(pod, "spec"), "nodeName", "it"));
        err_remedy(why, "Make a new box, which goes to another node.");
        health = HEALTH_CUT_OFF;
    }
    return health;
}

void reasons_advise(struct err *refusal)
{
    static const struct {
        const char *words, *remedy;
    } ADVICE[] = {
        {"exceeded quota", "Remove some boxes, ask for less, or raise the ResourceQuota."},
        {"failed quota", "Use a namespace whose ResourceQuota covers only what a box's pod sets."},
        {"RuntimeClass",
         "Create that RuntimeClass, or correct kubernetes.isolation in the manifest."},
        {"PodSecurity", "Find what changes our pods on admission: they pass \"restricted\"."},
        {"usage per", "Ask for limits within the namespace's LimitRange."},
        {"namespaces \"", "Create the namespace, or correct kubernetes.namespace in the manifest."},
        {"denied", "Ask the cluster's operator to admit hutch's pods."},
        {" is invalid: ", "Correct the value in the request, or in the manifest's `kubernetes`."},
    };
    for (size_t i = 0; i < ARRAY_LEN(ADVICE); i++) {
        if (strstr(refusal->cause, ADVICE[i].words)) {
            err_remedy(refusal, "%s", ADVICE[i].remedy);
            return;
        }
    }
}

bool reasons_add_warning(const json_t *events, struct err *e)
{
    const json_t *items = json_object_get(events, "items");
    const json_t *last = json_array_get(items, json_array_size(items) - 1);
    if (!last)
        return false;
    AUTO_FREE char *what = mem_strdup(e->cause);
    quote(e, what, last,
          strstr(json_text_at(last, "message", ""), "no runtime for")
              ? "Install the RuntimeClass's handler there, or select the nodes that have it."
              : "Read the kubelet's log on that node.");
    return true;
}
