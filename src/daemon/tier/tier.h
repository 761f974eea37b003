/* tier.h: one way of isolating a box. No call blocks: each changes a machine's state later, and
 * wakes its owner. The spec is already validated; whatever comes from the guest is hostile. */
#pragma once

#include "loop/loop.h"
#include "wire/launcher.h"
#include "json/json.h"

#define USAGE_UNKNOWN UINT64_MAX

/* As the host saw it. The last three count from the box's start. */
struct usage {
    uint64_t memory, peak_memory, cpu_ms, pids, disk;
    uint64_t oom_kills, pids_hits, disk_hits;
};

/* A tier's handle on one box's walls. */
struct machine {
    const struct tier *tier;
    struct task *owner;
    enum {
        MACHINE_STARTING,
        MACHINE_RUNNING,
        MACHINE_DEAD, /* `failure` says why; its files remain until it is destroyed */
        MACHINE_DESTROYING,
        MACHINE_DESTROYED,
        MACHINE_LEFT_BEHIND, /* `failure` says why; the next daemon's sweep tries again */
    } state;
    struct err failure;
    int control_fd;      /* a byte stream to the guest, for the owner to take */
    int door_fd;         /* another, for the gate; likewise */
    json_t *enforced;    /* from the code that enforces it */
    const char *warning; /* about a default limit that has only a substitute, or NULL */
    struct usage usage;
    uint64_t samples_taken;
    bool paused; /* also as an adopted one was found */
};

/* Something that a tier has been asked to do. Its owner is woken when `outcome` is no longer 0. */
struct chore {
    int outcome; /* 1, or -1 with `failure` */
    struct err failure;
    json_t *facts; /* of a snapshot: {storage, size} */
};

struct tier {
    const char *name;
    struct machine *(*start)(const struct launch_spec *spec, struct task *owner);
    /* Finds a box that an earlier daemon started; it is MACHINE_DEAD if it did not live on. */
    struct machine *(*adopt)(const char *id, struct task *owner);
    /* The machine ends itself at this wall-clock time, with or without a daemon. */
    void (*set_deadline)(struct machine *machine, int64_t deadline);
    /* `usage` is newer than this call once samples_taken has reached the number returned. */
    uint64_t (*sample)(struct machine *machine, bool thorough);
    /* Where it can without the guest's help, kills all that descends from this pid in the box. */
    void (*kill_tree)(struct machine *machine, uint64_t pid);
    /* From any state. It ends in one of the last two, with `usage` as it was at the last. */
    void (*destroy)(struct machine *machine);
    /* Only lets go of the handle. */
    void (*release)(struct machine *machine);
    /* Destroys, in its own time, what it has on the host for boxes that are not known. */
    void (*sweep)(bool (*is_known)(const char *id));

    bool keeps_processes; /* in a snapshot */
    /* The box stands still meanwhile. One that is not durable may be torn by a power cut. */
    struct chore *(*snapshot)(struct machine *machine, const char *id, bool durable,
                              struct task *owner);
    struct chore *(*remove_snapshot)(const char *id, struct task *owner);
    struct chore *(*set_paused)(struct machine *machine, bool paused, struct task *owner);
    /* Only lets go of the handle: the work goes on. */
    void (*release_chore)(struct chore *chore);
    void (*sweep_snapshots)(bool (*is_known)(const char *id));
};

/* By a tier's name, or "strongest". */
const struct tier *tier_find(const char *name, struct err *e);
void tiers_sweep(bool (*is_known)(const char *id));
void tiers_sweep_snapshots(bool (*is_known)(const char *id));
/* Takes the launcher's socket. When the launcher goes, so does the daemon. */
void tiers_init(int launcher_fd);
