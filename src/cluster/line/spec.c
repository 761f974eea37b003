/* A box's Pod. It passes the "restricted" Pod Security Standard, and holds no secret. */
#include "cluster/line/spec.h"

#include "base/mem.h"
#include "cluster/line/identity.h"
#include "cluster/line/line.h"
#include "wire/cluster.h"
#include "wire/pod.h"

#include <inttypes.h>
#include <string.h>

#define RUNTIME_VOLUME "runtime"
#define KEY_VOLUME "key"
#define DISK_VOLUME "disk"
#define SHM_VOLUME "shm"

enum { DISK_ARGUMENT = 3 };

static json_t *bytes(uint64_t count)
{
    return json_sprintf("%" PRIu64, count);
}

static json_t *resources_of(const json_t *amounts)
{
    return json_pack("{s:o,s:o}", "cpu",
                     json_sprintf("%" PRId64 "m", json_integer_at(amounts, "millicpus")), "memory",
                     bytes((uint64_t)json_integer_at(amounts, "memory")));
}

static json_t *mount(const char *volume, const char *within, const char *path, bool writable)
{
    return json_pack("{s:s,s:s*,s:s,s:b}", "name", volume, "subPath", within, "mountPath", path,
                     "readOnly", !writable);
}

static json_t *container(const json_t *pod, const char *name, const char *image_member,
                         json_t *command, json_t *mounts)
{
    const json_t *requests = json_object_get(pod, "requests");
    return json_pack("{s:s,s:s,s:s,s:o,s:o,s:s,s:{s:o,s:o},s:{s:b,s:b,s:b,s:{s:[s]}}}", "name",
                     name, "image", json_text_at(pod, image_member, ""), "imagePullPolicy",
                     json_text_at(pod, "pull_policy", "IfNotPresent"), "command", command,
                     "volumeMounts", mounts, "terminationMessagePolicy", "FallbackToLogsOnError",
                     "resources", "limits", resources_of(pod), "requests",
                     resources_of(requests ? requests : pod), "securityContext", "privileged",
                     false, "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "capabilities", "drop", "ALL");
}

static json_t *init_containers(const json_t *pod)
{
    json_t *deliver =
        container(pod, LINE_DELIVER_CONTAINER, "runtime_image",
                  json_pack("[s,s]", POD_IMAGE_PROGRAM, POD_DELIVER_OPTION),
                  json_pack("[o,o]", mount(RUNTIME_VOLUME, NULL, GUEST_RUNTIME_DIR, true),
                            mount(KEY_VOLUME, NULL, POD_KEY_DIR, true)));
    json_t *prepare = container(
        pod, LINE_PREPARE_CONTAINER, "image", json_pack("[s,s]", POD_PROGRAM, POD_PREPARE_OPTION),
        json_pack("[o,o]", mount(RUNTIME_VOLUME, NULL, GUEST_RUNTIME_DIR, true),
                  mount(DISK_VOLUME, NULL, POD_DISK_DIR, true)));
    json_object_set_new(deliver, "terminationMessagePath", json_string(POD_KEY_MESSAGE));
    return json_pack("[o,o]", deliver, prepare);
}

static json_t *box_container(const json_t *pod)
{
    json_t *mounts = json_pack("[o,o,o,o,o]", mount(RUNTIME_VOLUME, NULL, GUEST_RUNTIME_DIR, false),
                               mount(RUNTIME_VOLUME, POD_ACCOUNTS, "/etc/passwd", false),
                               mount(RUNTIME_VOLUME, POD_GROUPS, "/etc/group", false),
                               mount(KEY_VOLUME, NULL, POD_KEY_DIR, true),
                               mount(SHM_VOLUME, NULL, "/dev/shm", true));
    /* Parts of one volume, so that they share its limit and are the user's own. */
    for (size_t i = 0; i < POD_PLACE_COUNT; i++)
        json_array_append_new(mounts,
                              mount(DISK_VOLUME, POD_PLACES[i].name, POD_PLACES[i].path, true));
    json_t *command = json_pack("[s,s,s,o]", POD_PROGRAM, POD_SERVE_OPTION, identity_key()->text,
                                bytes((uint64_t)json_integer_at(pod, "disk")));
    json_t *box = container(pod, LINE_BOX_CONTAINER, "image", command, mounts);
    json_object_set_new(box, "terminationMessagePath", json_string(POD_SEALED_MESSAGE));
    json_object_set_new(box, "ports",
                        json_pack("[{s:s,s:i}]", "name", "line", "containerPort", POD_PORT));
    return box;
}

static json_t *volume(const char *name, bool in_memory, uint64_t size)
{
    return json_pack("{s:s,s:{s:s*,s:o}}", "name", name, "emptyDir", "medium",
                     in_memory ? "Memory" : NULL, "sizeLimit", bytes(size));
}

static json_t *volumes(const json_t *pod)
{
    uint64_t disk = (uint64_t)json_integer_at(pod, "disk");
    bool in_memory = json_is_true(json_object_get(pod, "disk_in_memory"));
    /* The kubelet evicts at this size. On a disk, hutch-pod stops a writer before that, but a fast
     * one overshoots. Files in memory cannot be killed, so /dev/shm may never take all of it. */
    return json_pack("[o,o,o,o]", volume(RUNTIME_VOLUME, false, MIB(64)),
                     volume(KEY_VOLUME, true, KIB(64)),
                     volume(DISK_VOLUME, in_memory, in_memory ? disk : disk + disk / 4 + MIB(512)),
                     volume(SHM_VOLUME, true, (uint64_t)json_integer_at(pod, "memory") / 2));
}

/* The sysctl, which is of the safe set, lets the guest answer DNS and listen on granted ports. */
static json_t *security_context(void)
{
    return json_pack("{s:b,s:i,s:i,s:{s:s},s:[{s:s,s:s}]}", "runAsNonRoot", true, "runAsUser",
                     GUEST_UID, "runAsGroup", GUEST_UID, "seccompProfile", "type", "RuntimeDefault",
                     "sysctls", "name", "net.ipv4.ip_unprivileged_port_start", "value", "0");
}

static json_t *pull_secrets(const json_t *pod)
{
    const json_t *names = json_object_get(pod, "pull_secrets");
    json_t *references = json_array();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(references, json_pack("{s:O}", "name", json_array_get(names, i)));
    return references;
}

static json_t *copy_member(const json_t *pod, const char *name)
{
    return json_deep_copy(json_object_get(pod, name));
}

json_t *line_pod_json(const json_t *pod, struct err *e)
{
    json_t *labels = copy_member(pod, "labels");
    json_t *spec = json_pack(
        "{s:o,s:[o],s:o,s:o,s:o,s:s,s:i,s:i,s:b,s:b,s:s,s:{s:[s]},s:o*,s:o*,s:o*}",
        "initContainers", init_containers(pod), "containers", box_container(pod), "volumes",
        volumes(pod), "securityContext", security_context(), "imagePullSecrets", pull_secrets(pod),
        "restartPolicy", "Never", "activeDeadlineSeconds", CLUSTER_LONGEST_LIFE_DAYS * 24 * 3600,
        "terminationGracePeriodSeconds", 1, "automountServiceAccountToken", false,
        "enableServiceLinks", false, "dnsPolicy", "None", "dnsConfig", "nameservers", "127.0.0.1",
        "runtimeClassName", copy_member(pod, "runtime_class"), "nodeSelector",
        copy_member(pod, "node_selector"), "tolerations", copy_member(pod, "tolerations"));
    json_t *object = json_pack("{s:s,s:s,s:{s:o},s:o}", "apiVersion", "v1", "kind", "Pod",
                               "metadata", "labels", labels ? labels : json_object(), "spec", spec);
    if (!object)
        err_set(e, &ERR_INVALID, "the settings do not describe a pod");
    return object;
}

static const json_t *find_named(const json_t *pod, const char *part, const char *list,
                                const char *name)
{
    const json_t *all = json_object_get(json_object_get(pod, part), list);
    for (size_t i = 0; i < json_array_size(all); i++)
        if (strcmp(json_text_at(json_array_get(all, i), "name", ""), name) == 0)
            return json_array_get(all, i);
    return NULL;
}

bool spec_find_key(const json_t *pod, struct tls_key *out)
{
    const json_t *status =
        find_named(pod, "status", "initContainerStatuses", LINE_DELIVER_CONTAINER);
    const json_t *end = json_object_get(json_object_get(status, "state"), "terminated");
    return json_integer_at(end, "exitCode") == 0 &&
           tls_key_parse(json_text_at(end, "message", ""), out);
}

const char *spec_find_address(const json_t *pod)
{
    const char *address = json_text_at(json_object_get(pod, "status"), "podIP", "");
    return *address ? address : NULL;
}

bool spec_find_disk_limit(const json_t *pod, uint64_t *out)
{
    const json_t *box = find_named(pod, "spec", "containers", LINE_BOX_CONTAINER);
    const char *text =
        json_string_value(json_array_get(json_object_get(box, "command"), DISK_ARGUMENT));
    return text && slice_to_u64(slice_str(text), out);
}

bool spec_has_disk_in_memory(const json_t *pod)
{
    const json_t *disk =
        json_object_get(find_named(pod, "spec", "volumes", DISK_VOLUME), "emptyDir");
    return strcmp(json_text_at(disk, "medium", ""), "Memory") == 0;
}

bool line_can_open(const json_t *pod)
{
    return spec_find_address(pod) && spec_find_key(pod, &(struct tls_key){0});
}
