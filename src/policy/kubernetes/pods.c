#include "policy/kubernetes/kubernetes.h"

#include "base/mem.h"
#include "policy/box_settings.h"
#include "policy/revision.h"
#include "policy/tools/glob.h"
#include "wire/image_name.h"

#include <string.h>

enum { USUAL_START_SECONDS = 120, USUAL_REQUEST_MILLICPUS = 100, USUAL_REQUEST_MIB = 128 };

static json_t *member(const json_t *manifest, const char *key)
{
    json_t *value = json_object_get(json_object_get(manifest, "kubernetes"), key);
    return json_is_null(value) ? NULL : value;
}

const char *kubernetes_image(const json_t *manifest, const char *name, struct err *e)
{
    if (!name)
        return json_string_value(member(manifest, "image"));
    const json_t *images = member(manifest, "images");
    if (json_object_get(images, name))
        return json_text_at(images, name, "");
    if (strcmp(name, IMAGE_HOST) == 0) {
        err_set(e, &ERR_UNSUPPORTED, "the `host` image cannot be had on Kubernetes");
        err_remedy(e, "Leave the image out, or name one that the cluster can pull.");
        return NULL;
    }
    struct image_name parsed;
    if (image_name_parse(name, &parsed, e) < 0)
        return NULL;
    if (!parsed.shipped)
        return name;
    /* A registry's image of that name would be a stranger's. */
    const char *ours = strrchr(parsed.repository, '/') + 1;
    if (json_object_get(images, ours))
        return json_text_at(images, ours, "");
    err_set(e, &ERR_UNSUPPORTED, "the manifest has no reference for the image '%.100s'", name);
    err_remedy(e, "Push it to a registry, and name it in the manifest's `kubernetes.images.%s`.",
               ours);
    return NULL;
}

int kubernetes_check_key_image(const json_t *manifest, const char *reference, struct err *e)
{
    bool is_offered = strcmp(reference, json_string_value(member(manifest, "image"))) == 0;
    const char *name;
    const json_t *value;
    json_object_foreach (member(manifest, "images"), name, value)
        is_offered = is_offered || strcmp(reference, json_string_value(value)) == 0;
    size_t i;
    json_array_foreach (member(manifest, "key_images"), i, value)
        is_offered = is_offered || glob_matches(json_string_value(value), slice_str(reference));
    if (is_offered)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "a key cannot have the cluster pull '%.255s'", reference);
    return err_remedy(e, "Leave the image out, or ask the operator to add it to the manifest's "
                         "`kubernetes.images` or `key_images`.");
}

static bool is_mapped(const json_t *manifest, const char *isolation)
{
    const json_t *mapped = member(manifest, "isolation");
    return mapped ? json_object_get(mapped, isolation) != NULL
                  : strcmp(isolation, ISOLATION_TIERS[0]) == 0;
}

/* The weakest that it maps. */
static const char *usual_isolation(const json_t *manifest)
{
    const char *const *tier = ISOLATION_TIERS;
    while (tier[1] && !is_mapped(manifest, *tier))
        tier++;
    return *tier;
}

int kubernetes_check_isolation(const json_t *manifest, const char *isolation, struct err *e)
{
    if (is_mapped(manifest, isolation))
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "the manifest maps %.40s isolation to no node pool", isolation);
    return err_remedy(e, "Use --isolation %s, or have `kubernetes.isolation.%.40s` added.",
                      usual_isolation(manifest), isolation);
}

static uint64_t millicpus_of(const json_t *cpus, uint64_t usual)
{
    return cpus ? (uint64_t)(json_number_value(cpus) * 2000 + 1) / 2 : usual;
}

static uint64_t bytes_of(const json_t *size, uint64_t usual)
{
    return size ? shape_bytes(size) : usual;
}

/* Takes `empty`. */
static json_t *or_empty(json_t *value, json_t *empty)
{
    if (!value || json_is_null(value))
        return empty;
    json_decref(empty);
    return json_incref(value);
}

json_t *kubernetes_pod(const json_t *manifest, const char *reference, const char *isolation,
                       const struct launch_limits *limits, struct err *e)
{
    if (kubernetes_check_isolation(manifest, isolation, e) < 0)
        return NULL;
    const json_t *section = json_object_get(manifest, "kubernetes");
    const json_t *pool = json_object_get(member(manifest, "isolation"), isolation);
    const json_t *requests = member(manifest, "requests");
    uint64_t millicpus = millicpus_of(json_object_get(requests, "cpus"), USUAL_REQUEST_MILLICPUS);
    uint64_t memory = bytes_of(json_object_get(requests, "memory"), MIB(USUAL_REQUEST_MIB));
    return json_pack(
        "{s:s,s:O,s:s,s:o,s:s,s:O*,s:o,s:o,s:o,s:I,s:I,s:I,s:{s:I,s:I},s:b}", "image", reference,
        "runtime_image", member(manifest, "runtime_image"), "pull_policy",
        json_text_at(section, "pull_policy", "IfNotPresent"), "pull_secrets",
        or_empty(member(manifest, "pull_secrets"), json_array()), "isolation", isolation,
        "runtime_class", json_object_get(pool, "runtime_class"), "node_selector",
        or_empty(json_object_get(pool, "node_selector"), json_object()), "tolerations",
        or_empty(json_object_get(pool, "tolerations"), json_array()), "labels",
        or_empty(member(manifest, "labels"), json_object()), "millicpus",
        (json_int_t)limits->millicpus, "memory", (json_int_t)limits->memory, "disk",
        (json_int_t)limits->disk, "requests", "millicpus",
        (json_int_t)min_u64(millicpus, limits->millicpus), "memory",
        (json_int_t)min_u64(memory, limits->memory), "disk_in_memory", limits->disk_in_memory);
}

/* That of a box which names this profile and nothing else. */
static json_t *pod_of_profile(const json_t *manifest, const char *profile, struct err *e)
{
    const struct policy_inputs inputs = {.manifest = manifest, .profile = profile};
    AUTO_JSON json_t *revision = revision_for_review(&inputs, e);
    if (!revision)
        return NULL;
    const json_t *box = json_object_get(revision, "box"), *given = json_object_get(box, "limits");
    const struct launch_limits limits = {
        .millicpus = millicpus_of(json_object_get(given, "cpus"), POLICY_DEFAULT_CPUS * 1000UL),
        .memory = bytes_of(json_object_get(given, "memory"), POLICY_DEFAULT_MEMORY),
        .disk = bytes_of(json_object_get(given, "disk"), POLICY_DEFAULT_DISK),
    };
    const char *reference = kubernetes_image(manifest, json_text_at(box, "image", NULL), e);
    const char *isolation = json_text_at(box, "isolation", usual_isolation(manifest));
    return reference ? kubernetes_pod(manifest, reference, isolation, &limits, e) : NULL;
}

json_t *kubernetes_settings(const json_t *manifest, struct err *skipped)
{
    json_t *pools = json_array(), *count;
    const char *profile;
    json_object_foreach (kubernetes_is_chosen(manifest) ? member(manifest, "warm") : NULL, profile,
                         count) {
        struct err e;
        json_t *pod = pod_of_profile(manifest, profile, &e);
        if (pod)
            json_array_append_new(
                pools, json_pack("{s:s,s:O,s:o}", "profile", profile, "count", count, "pod", pod));
        else
            err_set(skipped, e.kind, "no pods are kept warm for '%s': %s", profile, e.cause);
    }
    const json_t *canary = member(manifest, "canary");
    const json_t *deadline = member(manifest, "start_deadline");
    return json_pack(
        "{s:O,s:O*,s:O*,s:{s:I,s:O*},s:I,s:o}", "namespace", member(manifest, "namespace"),
        "kubeconfig", member(manifest, "kubeconfig"), "context", member(manifest, "context"),
        "canary", "port", (json_int_t)json_integer_at(canary, "port"), "address",
        json_object_get(canary, "address"), "start_deadline",
        (json_int_t)(deadline ? shape_ms(deadline) : USUAL_START_SECONDS * 1000L), "pools", pools);
}
