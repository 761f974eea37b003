#include "daemon/tier/tier.h"

#include "base/mem.h"
#include "daemon/tier/container/container.h"
#include "daemon/tier/launcher.h"

#include <string.h>

/* Strongest first. */
static const struct tier *const TIERS[] = {&TIER_CONTAINER};

const struct tier *tier_find(const char *name, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(TIERS); i++)
        if (strcmp(name, TIERS[i]->name) == 0 || strcmp(name, "strongest") == 0)
            return TIERS[i];
    err_set(e, &ERR_UNSUPPORTED, "this version of hutch has no isolation tier '%s'", name);
    err_remedy(e, "Use --isolation container, which shares the host's kernel.");
    return NULL;
}

void tiers_sweep(bool (*is_known)(const char *id))
{
    for (size_t i = 0; i < ARRAY_LEN(TIERS); i++)
        TIERS[i]->sweep(is_known);
}

void tiers_sweep_snapshots(bool (*is_known)(const char *id))
{
    for (size_t i = 0; i < ARRAY_LEN(TIERS); i++)
        TIERS[i]->sweep_snapshots(is_known);
}

void tiers_init(int launcher_fd)
{
    launcher_init(launcher_fd);
}
