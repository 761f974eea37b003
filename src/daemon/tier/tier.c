#include "daemon/tier/tier.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/tier/launcher.h"
#include "wire/msg.h"

#include <string.h>

static const char *warning_for(bool rootless, bool cpu, bool memory, bool quota)
{
    if (!memory && !cpu)
        return "there is no cgroup for this box, so its memory limit holds for each process and "
               "its CPU limit is only an affinity; see `hutch doctor`";
    if (!memory)
        return "there is no memory cgroup for this box, so its memory limit holds for each "
               "process; see `hutch doctor`";
    if (!cpu)
        return "there is no cpu cgroup for this box, so its CPU limit is only an affinity; see "
               "`hutch doctor`";
    if (!quota && !rootless)
        return "there is no quota for this box's disk, so its limit is polled; see `hutch doctor`";
    return NULL;
}

static const char *describe_container(struct slice m, json_t *enforced)
{
    bool rootless = msg_get_u64(m, LF_ROOTLESS, 0), cpu = msg_get_u64(m, LF_HAS_CPU_CGROUP, 0);
    bool memory = msg_get_u64(m, LF_HAS_MEMORY_CGROUP, 0);
    enum storage_kind storage = (enum storage_kind)msg_get_u64(m, LF_STORAGE, STORAGE_DIRECTORY);
    json_object_update_new(
        enforced,
        json_pack("{s:s,s:b,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s}", "kernel", "host", "rootless",
                  rootless, "cpus", cpu ? "cgroup" : "affinity", "memory",
                  memory ? "cgroup" : "per-process", "pids",
                  msg_get_u64(m, LF_HAS_PIDS_CGROUP, 0) ? "cgroup" : "rlimit", "disk",
                  storage == STORAGE_DIRECTORY ? "polled" : "quota", "storage",
                  storage_kind_name(storage), "usr",
                  msg_get_u64(m, LF_HAS_WRITABLE_USR, 0) ? "overlay" : "read-only", "network",
                  msg_get_u64(m, LF_HAS_REDIRECT, 0) ? "redirect" : "listeners", "seccomp",
                  msg_get_u64(m, LF_NESTING, 0) ? "allow-list+nesting" : "allow-list"));
    return warning_for(rootless, cpu, memory, storage != STORAGE_DIRECTORY);
}

/* The host's cgroup sees gVisor's threads, and not the box's processes. */
static const char *describe_gvisor(struct slice m, json_t *enforced)
{
    const char *warning = describe_container(m, enforced);
    json_object_update_new(enforced, json_pack("{s:s,s:s}", "kernel", "gvisor", "pids", "rlimit"));
    if (msg_get_u64(m, LF_HAS_MEMORY_CGROUP, 0))
        return warning;
    json_object_set_new(enforced, "memory", json_string("polled"));
    return msg_get_u64(m, LF_HAS_CPU_CGROUP, 0)
               ? "there is no memory cgroup for this box, so its memory limit is polled; see "
                 "`hutch doctor`"
               : "there is no cgroup for this box, so its memory limit is polled and its CPU limit "
                 "is only an affinity; see `hutch doctor`";
}

/* Its memory and its disk are devices of a fixed size, with or without the host's help. */
static const char *describe_microvm(struct slice m, json_t *enforced)
{
    describe_container(m, enforced);
    json_object_update_new(enforced,
                           json_pack("{s:s,s:s,s:s,s:s,s:s}", "kernel", "own", "memory", "machine",
                                     "pids", "guest-cgroup", "disk", "device", "usr", "overlay"));
    return warning_for(true, msg_get_u64(m, LF_HAS_CPU_CGROUP, 0), true, true);
}

static const struct tier TIERS[TIER_COUNT] = {
    {"container", &BACKEND_LOCAL, WALLS_NAMESPACES, false, SECONDS(600), "", describe_container,
     MIB(4)},
    {"gvisor", &BACKEND_LOCAL, WALLS_GVISOR, true, SECONDS(600), "memory peak_memory pids",
     describe_gvisor, MIB(64)},
    {"microvm", &BACKEND_LOCAL, WALLS_MICROVM, true, SECONDS(1800), "memory peak_memory pids disk",
     describe_microvm, MIB(128)},
};

static int ask_launcher(enum launcher_op op, struct slice fields, struct err *e)
{
    return launcher_ask(op, fields, SOCK_SEQPACKET, e);
}

const struct backend BACKEND_LOCAL = {"local", "this machine", TIERS, .ask = ask_launcher};

const struct tier *tier_of(const json_t *record, struct err *e)
{
    return tier_find(backend_of(record), json_text_at(record, "isolation", ""), e);
}

const struct tier *tier_find(const struct backend *backend, const char *name, struct err *e)
{
    for (size_t i = 0; backend && i < TIER_COUNT; i++)
        if (strcmp(name, backend->tiers[i].name) == 0)
            return &backend->tiers[i];
    err_set(e, &ERR_UNSUPPORTED, "there is no isolation tier '%.100s'", name);
    err_remedy(e, "Use --isolation container, gvisor, microvm or strongest.");
    return NULL;
}

bool tier_is_told(const struct tier *tier, const char *figure)
{
    return text_list_has(slice_str(tier->told_usage), ' ', figure);
}

bool tiers_share_files(const struct tier *a, const struct tier *b)
{
    return a->backend == b->backend && (a->walls == WALLS_MICROVM) == (b->walls == WALLS_MICROVM);
}
