#include "daemon/tier/container/container.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/tier/container/chores.h"
#include "daemon/tier/launcher.h"
#include "wire/msg.h"

#include <stdio.h>
#include <stdlib.h>

struct container {
    struct machine machine; /* first, so that either pointer is the other */
    char id[BOX_ID_SIZE];
    struct task task;
    struct link keeper, removal;
    int adoption_tries_left;
    /* One sample is asked for at a time; all who ask meanwhile share the next. */
    bool sampling, sample_again, thorough_again;
};

static void read_usage(struct slice m, struct usage *out)
{
    *out = (struct usage){
        .memory = msg_get_u64(m, LF_USED_MEMORY, USAGE_UNKNOWN),
        .peak_memory = msg_get_u64(m, LF_PEAK_MEMORY, USAGE_UNKNOWN),
        .cpu_ms = msg_get_u64(m, LF_USED_CPU_MS, USAGE_UNKNOWN),
        .pids = msg_get_u64(m, LF_USED_PIDS, USAGE_UNKNOWN),
        .disk = msg_get_u64(m, LF_USED_DISK, USAGE_UNKNOWN),
        .oom_kills = msg_get_u64(m, LF_OOM_KILLS, 0),
        .pids_hits = msg_get_u64(m, LF_PIDS_HITS, 0),
        .disk_hits = msg_get_u64(m, LF_DISK_HITS, 0),
    };
}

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

static void hear_ready(struct machine *machine, struct slice m, struct packet_fds *channels)
{
    bool rootless = msg_get_u64(m, LF_ROOTLESS, 0), cpu = msg_get_u64(m, LF_HAS_CPU_CGROUP, 0);
    bool memory = msg_get_u64(m, LF_HAS_MEMORY_CGROUP, 0);
    enum storage_kind storage = (enum storage_kind)msg_get_u64(m, LF_STORAGE, STORAGE_DIRECTORY);
    machine->enforced = json_pack(
        "{s:b,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s}", "rootless", rootless, "cpus",
        cpu ? "cgroup" : "affinity", "memory", memory ? "cgroup" : "per-process", "pids",
        msg_get_u64(m, LF_HAS_PIDS_CGROUP, 0) ? "cgroup" : "rlimit", "disk",
        storage == STORAGE_DIRECTORY ? "polled" : "quota", "storage", storage_kind_name(storage),
        "usr", msg_get_u64(m, LF_HAS_WRITABLE_USR, 0) ? "overlay" : "read-only", "network",
        msg_get_u64(m, LF_HAS_REDIRECT, 0) ? "redirect" : "listeners", "seccomp", "allow-list");
    machine->warning = warning_for(rootless, cpu, memory, storage != STORAGE_DIRECTORY);
    machine->control_fd = fd_take(&channels->fd[0]);
    machine->door_fd = fd_take(&channels->fd[1]);
    machine->state = MACHINE_RUNNING;
    machine->paused = msg_get_u64(m, LF_PAUSED, 0);
    read_usage(m, &machine->usage);
}

static void tell_keeper(const struct container *c, enum launcher_op op, uint8_t tag, uint64_t value)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, op);
    msg_put_u64(&m, tag, value);
    link_send(&c->keeper, buf_slice(&m));
}

static void hear_usage(struct container *c, struct slice m)
{
    read_usage(m, &c->machine.usage);
    if (!msg_get_u64(m, LF_ASKED, 0))
        return;
    c->machine.samples_taken++;
    c->sampling = c->sample_again;
    if (c->sample_again)
        tell_keeper(c, KEEPER_SAMPLE, LF_THOROUGH, c->thorough_again);
    c->sample_again = c->thorough_again = false;
}

static int ask_about(const char *id, enum launcher_op op, struct link *link, struct task *task,
                     struct err *e)
{
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_str(&fields, LF_BOX, id);
    return link_open(link, op, buf_slice(&fields), task, e);
}

/* A box is given up for dead on the launcher's word, and not because a request went astray. */
static bool try_adoption(struct container *c)
{
    return c->adoption_tries_left-- > 0 &&
           ask_about(c->id, LAUNCHER_ADOPT, &c->keeper, &c->task, &c->machine.failure) == 0;
}

static void hear_keeper(struct container *c)
{
    struct machine *machine = &c->machine;
    for (int heard = 1; heard > 0;) {
        struct slice m = {0};
        AUTO_FDS struct packet_fds fds = {0};
        heard = link_receive(&c->keeper, &m, &fds);
        uint64_t op = msg_get_u64(m, LF_OP, 0);
        bool starting = machine->state == MACHINE_STARTING;
        if (op == KEEPER_USAGE) {
            hear_usage(c, m);
        } else if (starting && op == KEEPER_READY && fds.count == 2) {
            hear_ready(machine, m, &fds);
        } else if (starting && msg_get_err(m, &machine->failure) < 0) {
            machine->state = MACHINE_DEAD;
        } else if (heard < 0 && machine->state < MACHINE_DEAD && !(starting && try_adoption(c))) {
            err_set(&machine->failure, &ERR_INTERNAL, "the box's processes are gone");
            machine->state = MACHINE_DEAD;
        }
    }
}

static void leave_behind(struct container *c)
{
    log_line("cannot remove box %s: %s", c->id, c->machine.failure.cause);
    tell_keeper(c, KEEPER_RENEW, LF_DEADLINE, 1);
    c->machine.state = MACHINE_LEFT_BEHIND;
    task_wake(c->machine.owner);
}

static void hear_removal(struct container *c)
{
    struct slice m = {0};
    int heard = link_receive(&c->removal, &m, NULL);
    if (heard == 0)
        return;
    int outcome = heard < 0
                      ? err_set(&c->machine.failure, &ERR_INTERNAL, "the launcher did not answer")
                      : msg_get_err(m, &c->machine.failure);
    link_close(&c->removal);
    hear_keeper(c);
    if (outcome < 0)
        leave_behind(c);
    else
        c->machine.state = MACHINE_DESTROYED;
}

static void container_step(void *context)
{
    struct container *c = context;
    hear_keeper(c);
    if (c->machine.state == MACHINE_DESTROYING)
        hear_removal(c);
    task_wake(c->machine.owner);
}

static struct container *container_new(const char *id, struct task *owner)
{
    struct container *c = mem_zalloc(sizeof *c);
    c->machine =
        (struct machine){.tier = &TIER_CONTAINER, .owner = owner, .control_fd = -1, .door_fd = -1};
    c->keeper.fd = c->removal.fd = -1;
    read_usage(slice_str(""), &c->machine.usage);
    snprintf(c->id, sizeof c->id, "%s", id);
    task_init(&c->task, container_step, c);
    return c;
}

static struct machine *container_start(const struct launch_spec *spec, struct task *owner)
{
    struct container *c = container_new(spec->id, owner);
    AUTO_BUF struct buf fields = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&fields, spec);
    if (link_open(&c->keeper, LAUNCHER_START, buf_slice(&fields), &c->task, &c->machine.failure) <
        0) {
        c->machine.state = MACHINE_DEAD;
        task_wake(owner);
    }
    return &c->machine;
}

static struct machine *container_adopt(const char *id, struct task *owner)
{
    struct container *c = container_new(id, owner);
    c->adoption_tries_left = 3;
    if (!try_adoption(c))
        task_wake(&c->task);
    return &c->machine;
}

static void container_set_deadline(struct machine *machine, int64_t deadline)
{
    tell_keeper((struct container *)machine, KEEPER_RENEW, LF_DEADLINE, (uint64_t)deadline);
}

static uint64_t container_sample(struct machine *machine, bool thorough)
{
    struct container *c = (struct container *)machine;
    if (c->sampling) {
        c->sample_again = true;
        c->thorough_again = c->thorough_again || thorough;
        return machine->samples_taken + 2;
    }
    c->sampling = true;
    tell_keeper(c, KEEPER_SAMPLE, LF_THOROUGH, thorough);
    return machine->samples_taken + 1;
}

static void container_kill_tree(struct machine *machine, uint64_t pid)
{
    tell_keeper((struct container *)machine, KEEPER_KILL_TREE, LF_PID, pid);
}

static void container_destroy(struct machine *machine)
{
    struct container *c = (struct container *)machine;
    machine->state = MACHINE_DESTROYING;
    if (ask_about(c->id, LAUNCHER_DESTROY, &c->removal, &c->task, &machine->failure) < 0)
        leave_behind(c);
}

static void container_release(struct machine *machine)
{
    struct container *c = (struct container *)machine;
    chore_forget_machine(machine);
    link_close(&c->keeper);
    link_close(&c->removal);
    task_drop(&c->task);
    fd_drop(&machine->control_fd);
    fd_drop(&machine->door_fd);
    json_decref(machine->enforced);
    free(c);
}

static struct chore *container_snapshot(struct machine *machine, const char *id, bool durable,
                                        struct task *owner)
{
    return chore_snapshot(((struct container *)machine)->id, id, durable, owner);
}

static struct chore *container_set_paused(struct machine *machine, bool paused, struct task *owner)
{
    return chore_set_paused(machine, ((struct container *)machine)->id, paused, owner);
}

const struct tier TIER_CONTAINER = {
    .name = "container",
    .start = container_start,
    .adopt = container_adopt,
    .set_deadline = container_set_deadline,
    .sample = container_sample,
    .kill_tree = container_kill_tree,
    .destroy = container_destroy,
    .release = container_release,
    .sweep = chore_sweep_boxes,
    .snapshot = container_snapshot,
    .remove_snapshot = chore_remove_snapshot,
    .set_paused = container_set_paused,
    .release_chore = chore_release,
    .sweep_snapshots = chore_sweep_snapshots,
};
