#include "daemon/tier/backend.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/tier/cluster.h"
#include "policy/kubernetes/kubernetes.h"

#include <string.h>

static const struct backend *const BACKENDS[] = {&BACKEND_LOCAL, &BACKEND_KUBERNETES};

const struct backend *backend_chosen(const json_t *manifest)
{
    return kubernetes_is_chosen(manifest) ? &BACKEND_KUBERNETES : &BACKEND_LOCAL;
}

const struct backend *backend_of(const json_t *record)
{
    for (size_t i = 0; i < ARRAY_LEN(BACKENDS); i++)
        if (strcmp(BACKENDS[i]->name, json_text_at(record, "backend", BACKEND_LOCAL.name)) == 0)
            return BACKENDS[i];
    return NULL;
}

void backend_note(const struct backend *backend, json_t *record)
{
    if (backend != &BACKEND_LOCAL)
        json_object_set_new(record, "backend", json_string(backend->name));
}

int backend_check_ttl(const struct backend *backend, int64_t ttl, struct err *e)
{
    if (!backend->longest_life_days || ttl <= DAYS(backend->longest_life_days))
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "a box on %s cannot live for more than %d days", backend->where,
            backend->longest_life_days);
    return err_remedy(e, "Give it a shorter --ttl.");
}

const struct tier *backend_usual_tier(const struct backend *backend, const json_t *manifest)
{
    for (size_t i = 0; backend->check_tier && i < TIER_COUNT; i++)
        if (backend->check_tier(manifest, &backend->tiers[i], &(struct err){0}) == 0)
            return &backend->tiers[i];
    return backend->tiers;
}

void backends_heed(const json_t *manifest, const struct err *failure)
{
    cluster_heed(manifest, failure);
}

bool backends_need_new_daemon(void)
{
    return cluster_took_channels_along();
}
