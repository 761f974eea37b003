/* Boxes as pods. hutch-cluster does the work; this is what they can and cannot be. */
#include "daemon/tier/cluster.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "policy/kubernetes/kubernetes.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <stdio.h>

static int refuse(const char *what, const char *why, const char *remedy, struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "%s cannot be had on Kubernetes: %s", what, why);
    return err_remedy(e, "%s", remedy);
}

static int check_grants(const struct launch_spec *spec, struct err *e)
{
    for (size_t i = 0; i < spec->grant_count; i++) {
        const struct launch_grant *grant = &spec->grants[i];
        if (grant->live)
            return refuse("--mount", "a pod shares no directory with this machine",
                          "Use --in, --out or --project, which copy.", e);
        if (!text_path_is_within(grant->target, "/in"))
            return refuse("--toolchain, or any program of this machine's,",
                          "a pod has only its image", "Use an image that has it.", e);
    }
    if (!spec->grant_count)
        return 0;
    return err_set(e, &ERR_NEEDS_UPLOAD, "a box on Kubernetes can only have a copy of %s",
                   spec->grants[0].target);
}

static int check(const struct launch_spec *spec, struct err *e)
{
    if (spec->root)
        return refuse("--root", "a box's pod meets the restricted standard",
                      "Leave it out, and put what needs root into the image.", e);
    if (spec->nesting)
        return refuse("`nesting`", "a restricted pod can make no namespaces",
                      "Leave it out; start Chromium with --no-sandbox.", e);
    if (spec->persistent)
        return refuse("--persistent", "a box's files go with its pod",
                      "Use a long --ttl, and keep what matters in a snapshot or on the drive.", e);
    if (spec->revive || spec->origin == ORIGIN_OWN)
        return err_set(e, &ERR_BOX_ENDED, "the box's files went with its pod");
    return check_grants(spec, e);
}

static int complete(const struct tier *tier, const json_t *image,
                    const struct launch_limits *limits, struct buf *fields, struct err *e)
{
    const json_t *manifest = cluster_manifest(e);
    if (!manifest || cluster_check_is_current(e) < 0)
        return -1;
    const char *reference = json_text_at(image, "id", kubernetes_image(manifest, NULL, e));
    AUTO_JSON json_t *pod = kubernetes_pod(manifest, reference, tier->name, limits, e);
    if (!pod)
        return -1;
    AUTO_BUF struct buf text = {.max = LAUNCHER_MAX_MESSAGE};
    json_write(&text, pod);
    msg_put(fields, CF_POD, buf_slice(&text));
    return 0;
}

static int check_tier(const json_t *manifest, const struct tier *tier, struct err *e)
{
    return kubernetes_check_isolation(manifest, tier->name, e);
}

static json_t *find_image(const json_t *manifest, const char *name, bool for_stranger,
                          struct err *e)
{
    const char *reference = kubernetes_image(manifest, name, e);
    if (!reference || (for_stranger && kubernetes_check_key_image(manifest, reference, e) < 0))
        return NULL;
    return json_pack("{s:s,s:b}", "id", reference, "is_reference", true);
}

static const char *describe(struct slice ready, json_t *enforced)
{
    AUTO_JSON json_t *told = json_parse(msg_get(ready, CF_ENFORCED), &(struct err){0});
    json_object_update_new(
        enforced, json_pack("{s:b,s:s}", "rootless", true, "network",
                            msg_get_u64(ready, LF_HAS_REDIRECT, 0) ? "redirect" : "listeners"));
    json_object_update(enforced, told);
    return NULL;
}

#define POD_TIER(name)                                                                             \
    {                                                                                              \
        name, &BACKEND_KUBERNETES, WALLS_NAMESPACES, false,                                        \
            SECONDS(KUBERNETES_LONGEST_START_SECONDS + 300),                                       \
            "memory peak_memory cpu_ms pids disk", describe, 0                                     \
    }

/* The walls are the cluster's to build, so any one's files suit the others. */
static const struct tier TIERS[TIER_COUNT] = {POD_TIER("container"), POD_TIER("gvisor"),
                                              POD_TIER("microvm")};

const struct backend BACKEND_KUBERNETES = {
    .name = "kubernetes",
    .where = "Kubernetes",
    .tiers = TIERS,
    .is_distant = true,
    .has_fixed_root = true,
    .longest_life_days = CLUSTER_LONGEST_LIFE_DAYS,
    .ask = cluster_ask,
    .check = check,
    .complete = complete,
    .check_tier = check_tier,
    .find_image = find_image,
    .trouble = cluster_trouble,
};
