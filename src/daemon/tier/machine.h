/* machine.h: one box's walls, which the launcher builds and a keeper keeps, in whichever tier.
 *
 * No call blocks: each changes a machine's state later, and wakes its owner. The spec is already
 * validated; whatever comes from the guest is hostile. */
#pragma once

#include "daemon/tier/tier.h"

#define USAGE_UNKNOWN UINT64_MAX

/* As the host saw it, but see tier_is_told(). The last three count from the box's start. */
struct usage {
    uint64_t memory, peak_memory, cpu_ms, pids, disk;
    uint64_t oom_kills, pids_hits, disk_hits;
};

struct machine {
    char id[BOX_ID_SIZE];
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
    bool was_lost;        /* `failure` is its keeper's account of how its sandbox ended */
    int control_fd;       /* a byte stream to the guest, for the owner to take */
    int door_fd;          /* another, for the gate; likewise */
    json_t *enforced;     /* from the code that enforces it */
    char *warning;        /* about a default limit that has only a substitute, or NULL */
    json_t *image_config; /* OCI's {Env, WorkingDir?}, if its backend has fetched the image */
    struct usage usage;
    uint64_t samples_taken;
    enum rest { REST_NONE, REST_PAUSED, REST_ON_DISK } rest; /* also as an adopted one was found */
};

/* `image` is the IMAGE beneath, or NULL. */
struct machine *machine_start(const struct tier *tier, const struct launch_spec *spec,
                              const json_t *image, struct task *owner);
/* Finds a box that an earlier daemon started; it is MACHINE_DEAD if it did not live on. A
 * distant one stays MACHINE_STARTING for as long as nobody can tell. */
struct machine *machine_adopt(const struct tier *tier, const char *id, const json_t *enforced,
                              struct task *owner);
/* The machine ends itself at this wall-clock time, with or without a daemon. */
void machine_set_deadline(struct machine *machine, int64_t deadline);
/* `usage` is newer than this call once samples_taken has reached the number returned. */
uint64_t machine_sample(struct machine *machine, bool thorough);
/* Where it can without the guest's help, kills all that descends from this pid in the box. */
void machine_kill_tree(struct machine *machine, uint64_t pid);
/* From any state. It ends in one of the last two, with `usage` as it was at the last. */
void machine_destroy(struct machine *machine);
/* Blocks until that is done, or until this time on the steady clock. For a daemon that leaves. */
void machine_await_removal(struct machine *machine, int64_t give_up_at);
/* Its guest has been given work, so its keeper must not doze. */
void machine_stir(struct machine *machine);
/* Only lets go of the handle. */
void machine_release(struct machine *machine);

/* Those that have not been released. */
size_t machines_count(const struct backend *backend, bool only_running);
void machines_wake(const struct backend *backend);

/* In chores.c: what the launcher answers once. The owner is woken when `outcome` is no longer 0. */
struct chore {
    int outcome; /* 1, or -1 with `failure` */
    struct err failure;
    json_t *facts; /* of a snapshot: {storage, size, memory_size} */
};

/* The box stands still meanwhile. One that is not durable may be torn by a power cut. */
struct chore *chore_snapshot(struct machine *machine, const char *id, bool durable,
                             bool with_memory, struct task *owner);
/* For a snapshot whose memory an import has unpacked. It has the same facts. */
struct chore *chore_admit_snapshot(const char *id, const char *tree, bool on_host,
                                   struct task *owner);
struct chore *chore_remove_snapshot(const struct backend *backend, const char *id,
                                    struct task *owner);
struct chore *chore_set_rest(struct machine *machine, enum rest rest, struct task *owner);
/* Only lets go of the handle: the work goes on. Accepts NULL. */
void chore_release(struct chore *chore);
/* For a machine that is being released: its chores go on without it. */
void chore_forget_machine(const struct machine *machine);
/* These destroy, in their own time, what the launcher has of those that are not known. */
void chore_sweep_boxes(bool (*is_known)(const char *id));
void chore_sweep_snapshots(bool (*is_known)(const char *id));
/* Both, for a backend that has come within reach since. */
void chore_sweep_again(const struct backend *backend);
