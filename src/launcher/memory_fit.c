#include "launcher/memory_fit.h"

#include "base/mem.h"
#include "base/units.h"
#include "wire/saved.h"

#include <stdio.h>
#include <string.h>

#define OR_FILES_ONLY "add --files-only to start from its files alone."

/* The make and model. A kernel that has seen one processor's features may use any of them. */
static void name_processor(struct slice cpuinfo, char out[SAVED_TEXT_SIZE])
{
    for (struct slice line, key; slice_split(&cpuinfo, '\n', &line);) {
        if (slice_split(&line, ':', &key) && slice_equals(key, "model name\t") && line.len) {
            snprintf(out, SAVED_TEXT_SIZE, "%.*s", (int)line.len - 1, (const char *)line.ptr + 1);
            return;
        }
    }
}

void memory_describe(const struct launch *launch, struct saved_note *out)
{
    const struct launch_spec *spec = &launch->spec;
    *out = (struct saved_note){
        .walls = spec->walls,
        .emulated = spec->emulated,
        .root = spec->root,
        .one_id = spec->walls == WALLS_GVISOR && launch->ids == IDS_SINGLE,
        .memory = spec->limits.memory,
        .cpus = (uint64_t)CPU_COUNT(&launch->cpus),
        .disk = spec->limits.disk,
        .shape = SAVED_SHAPE,
        .grant_count = spec->grant_count,
    };
    memcpy(out->version, launch->vmm.version, sizeof out->version);
    if (spec->walls == WALLS_MICROVM && !spec->emulated)
        name_processor(buf_slice(&launch->host->cpuinfo), out->processor);
    for (size_t i = 0; i < spec->grant_count; i++) {
        memcpy(out->grants[i].target, spec->grants[i].target, GRANT_TARGET_SIZE);
        out->grants[i].live = spec->grants[i].live;
    }
}

static int check_sandbox(const struct saved_note *saved, const struct saved_note *ours,
                         struct err *e)
{
    if (saved->walls != ours->walls) {
        const char *tier = saved->walls == WALLS_GVISOR ? "gvisor" : "microvm";
        err_set(e, &ERR_CONFLICT, "the snapshot's memory is that of a %s box", tier);
        return err_remedy(e, "Use --isolation %s, or " OR_FILES_ONLY, tier);
    }
    if (strcmp(saved->version, ours->version) != 0) {
        err_set(e, &ERR_UNSUPPORTED, "the snapshot's memory was saved by %s %s, and this is %s",
                vmm_name(saved->walls), saved->version, ours->version);
        return err_remedy(e, "Use that version, or " OR_FILES_ONLY);
    }
    if (saved->shape != ours->shape) {
        err_set(e, &ERR_UNSUPPORTED, "the snapshot's machine is of another version of hutch");
        return err_remedy(e, "Use that version, or " OR_FILES_ONLY);
    }
    if (saved->emulated != ours->emulated || strcmp(saved->processor, ours->processor) != 0) {
        err_set(e, &ERR_UNSUPPORTED, "the snapshot's memory needs its own processor: %s",
                saved->emulated ? "an emulated one" : saved->processor);
        return err_remedy(e, "Resume it on such a host, or " OR_FILES_ONLY);
    }
    if (saved->one_id != ours->one_id) {
        err_set(e, &ERR_UNSUPPORTED, "the snapshot's processes know their files by %s",
                saved->one_id ? "one owner, as hutch has without root, and here they have several"
                              : "several owners, and without root hutch has only one here");
        return err_remedy(e, "Resume it as the same kind of user, or " OR_FILES_ONLY);
    }
    return 0;
}

static int check_size(const struct saved_note *saved, const struct saved_note *ours, struct err *e)
{
    if (saved->root && !ours->root) {
        err_set(e, &ERR_CONFLICT, "the snapshot's processes may be root's, and the box may not");
        return err_remedy(e, "Add --root, or " OR_FILES_ONLY);
    }
    if (saved->memory == ours->memory &&
        (saved->walls != WALLS_MICROVM || saved->disk == ours->disk))
        return 0;
    err_set(e, &ERR_CONFLICT, "the snapshot's machine has %s of memory and a disk of %s",
            units_size(saved->memory).text, units_size(saved->disk).text);
    return err_remedy(e, "Leave those limits as they were, or " OR_FILES_ONLY);
}

static bool has_grant(const struct saved_note *note, const struct saved_grant *wanted)
{
    for (size_t i = 0; i < note->grant_count; i++)
        if (note->grants[i].live == wanted->live &&
            strcmp(note->grants[i].target, wanted->target) == 0)
            return true;
    return false;
}

/* gVisor looks up each file that it knew. A microVM has its inputs with it, on one disk. */
static int check_grants(const struct launch *launch, const struct saved_note *saved,
                        const struct saved_note *ours, struct err *e)
{
    if (saved->walls == WALLS_MICROVM) {
        if (launch->spec.origin != ORIGIN_SNAPSHOT || !ours->grant_count ||
            !saved_note_find(saved, SAVED_INPUTS))
            return 0;
        err_set(e, &ERR_CONFLICT, "the snapshot's machine has inputs, and can take no others");
        return err_remedy(e, "Use `hutch cp` once it runs, or " OR_FILES_ONLY);
    }
    for (size_t i = 0; i < saved->grant_count; i++) {
        const struct saved_grant *grant = &saved->grants[i];
        if (has_grant(ours, grant))
            continue;
        err_set(e, &ERR_CONFLICT, "the snapshot's processes need what their box had at %s",
                grant->target);
        return err_remedy(e, "Give the same files again with %s, or " OR_FILES_ONLY,
                          grant->live ? "--mount" : "--in");
    }
    for (size_t i = 0; i < ours->grant_count; i++) {
        if (!ours->grants[i].live || has_grant(saved, &ours->grants[i]))
            continue;
        err_set(e, &ERR_CONFLICT, "a running sandbox cannot gain a live mount, such as %s",
                ours->grants[i].target);
        return err_remedy(e, "Leave it out, or " OR_FILES_ONLY);
    }
    return 0;
}

int memory_check_sandbox(const struct launch *launch, const struct saved_note *saved, struct err *e)
{
    AUTO_FREE struct saved_note *ours = mem_zalloc(sizeof *ours);
    memory_describe(launch, ours);
    return check_sandbox(saved, ours, e);
}

int memory_check_fit(const struct launch *launch, const struct saved_note *saved, struct err *e)
{
    AUTO_FREE struct saved_note *ours = mem_zalloc(sizeof *ours);
    memory_describe(launch, ours);
    if (check_sandbox(saved, ours, e) < 0 || check_size(saved, ours, e) < 0)
        return -1;
    return check_grants(launch, saved, ours, e);
}
