/* The tiers beyond the container. None is needed, so what they lack is only a warning. */
#include "cli/doctor/checks.h"

#include "cli/fields.h"
#include "cli/kernel/kernel.h"

#include <errno.h>

static const json_t *find_tier(const struct trial *trial, const char *name)
{
    const json_t *items = json_object_get(trial->tiers, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (field_is(json_array_get(items, i), "name", name))
            return json_array_get(items, i);
    return NULL;
}

static json_t *unusable(const json_t *tier)
{
    return checks_finding("warn", field_text(tier, "remedy"), "%s", field_text(tier, "cause"));
}

static json_t *usable(const struct trial *trial, const json_t *tier, const char *program)
{
    const char *name = field_text(tier, "name"), *version = field_text(tier, "version");
    if (trial->worked && field_is(trial->box, "isolation", name))
        return checks_finding("ok", NULL, "%s %s ran a box", program, version);
    return checks_finding("ok", NULL, "%s %s; `hutch doctor --isolation %s` tries a box", program,
                          version, name);
}

json_t *checks_gvisor(const struct trial *trial)
{
    const json_t *tier = find_tier(trial, "gvisor");
    if (!tier)
        return NULL;
    return field_is_true(tier, "usable") ? usable(trial, tier, "runsc") : unusable(tier);
}

json_t *checks_microvm(const struct trial *trial)
{
    const json_t *tier = find_tier(trial, "microvm");
    if (!tier || !field_is_true(tier, "usable"))
        return tier ? unusable(tier) : NULL;
    if (!checks_has_program("mksquashfs"))
        return checks_finding("warn", "Install squashfs-tools.", "mksquashfs is not installed");
    if (!checks_has_program("mkfs.ext4"))
        return checks_finding("warn", "Install e2fsprogs.", "mkfs.ext4 is not installed");
    if (field_is_true(tier, "emulated"))
        return checks_finding("warn", field_text(tier, "remedy"), "QEMU %s, but only emulated: %s",
                              field_text(tier, "version"), field_text(tier, "cause"));
    return usable(trial, tier, "with KVM, QEMU");
}

json_t *checks_microvm_kernel(const struct trial *trial)
{
    (void)trial;
    struct err e;
    AUTO_JSON json_t *kernel = kernel_describe(&e);
    if (kernel)
        return checks_finding("ok", NULL, "Linux %s", field_text(kernel, "release"));
    if (e.errnum != ENOENT)
        return checks_finding("warn", e.remedy, "%s", e.cause);
    if (checks_has_program("apt-get"))
        return checks_finding("ok", NULL, "none yet: the first microVM fetches the distribution's");
    return checks_finding("warn", "Run `hutch kernel prepare FILE --modules DIR`.",
                          "none, and there is no apt to fetch one");
}
