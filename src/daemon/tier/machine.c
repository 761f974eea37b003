#include "daemon/tier/machine.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/tier/cluster.h"
#include "daemon/tier/launcher.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

struct kept {
    struct machine machine; /* first, so that either pointer is the other */
    LIST_ENTRY(kept) entry;
    struct task task;
    struct link keeper, removal;
    int adoption_tries_left;
    int64_t stirred_at; /* on the steady clock */
    bool is_in_doubt;   /* its link has closed without a reason */
    /* One sample is asked for at a time; all who ask meanwhile share the next. */
    bool sampling, sample_again, thorough_again;
};

/* By is_distant, so that a look at the few pods does not pass a thousand local boxes. */
static LIST_HEAD(, kept) all_kept[2];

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

static json_t *read_image_config(struct slice m)
{
    json_t *env = json_array();
    json_t *config = json_pack("{s:o,s:o*}", "Env", env, "WorkingDir",
                               msg_has(m, CF_WORKDIR) ? json_lossy(msg_get(m, CF_WORKDIR)) : NULL);
    for (struct slice entry; msg_next(&m, LF_ENV, &entry);)
        json_array_append_new(env, json_lossy(entry));
    return config;
}

static void hear_ready(struct machine *machine, struct slice m, struct packet_fds *channels)
{
    char version[128] = "";
    machine->enforced = json_object();
    const char *warning = machine->tier->describe(m, machine->enforced);
    machine->warning = warning ? mem_strdup(warning) : NULL;
    if (machine->tier->backend->find_image)
        machine->image_config = read_image_config(m);
    if (msg_get_str(m, LF_VERSION, version, sizeof version) && *version)
        json_object_set_new(machine->enforced, "version", json_lossy(slice_str(version)));
    machine->control_fd = fd_take(&channels->fd[0]);
    machine->door_fd = fd_take(&channels->fd[1]);
    machine->state = MACHINE_RUNNING;
    machine->rest = msg_get_u64(m, LF_TO_DISK, 0)  ? REST_ON_DISK
                    : msg_get_u64(m, LF_PAUSED, 0) ? REST_PAUSED
                                                   : REST_NONE;
    read_usage(m, &machine->usage);
}

static void tell_keeper(const struct kept *k, enum launcher_op op, uint8_t tag, uint64_t value)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, op);
    msg_put_u64(&m, tag, value);
    link_send(&k->keeper, buf_slice(&m));
}

static void hear_usage(struct kept *k, struct slice m)
{
    read_usage(m, &k->machine.usage);
    if (!msg_get_u64(m, LF_ASKED, 0))
        return;
    k->machine.samples_taken++;
    k->sampling = k->sample_again;
    if (k->sample_again)
        tell_keeper(k, KEEPER_SAMPLE, LF_THOROUGH, k->thorough_again);
    k->sample_again = k->thorough_again = false;
}

static int ask_about(const struct machine *machine, enum launcher_op op, struct link *link,
                     struct task *task, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_str(&fields, LF_BOX, machine->id);
    return link_open_to(machine->tier->backend, link, op, buf_slice(&fields), task, e);
}

/* A box is given up for dead on the launcher's word, and not because a request went astray. */
static bool try_adoption(struct kept *k)
{
    bool is_patient = k->adoption_tries_left > 0 && k->machine.tier->backend->is_distant;
    return (is_patient || k->adoption_tries_left-- > 0) &&
           ask_about(&k->machine, LAUNCHER_ADOPT, &k->keeper, &k->task, &k->machine.failure) == 0;
}

/* A distant box's link also closes when its go-between dies. That is noticed before any answer can
 * come, so whatever does come means that it was the box. The question names no box: after a
 * rollback, that would take the link away from this machine's successor. */
static bool ask_if_dead(struct kept *k)
{
    const struct backend *backend = k->machine.tier->backend;
    if (!backend->is_distant || k->machine.was_lost)
        return false;
    k->is_in_doubt = link_open_to(backend, &k->keeper, LAUNCHER_ADOPT, slice_str(""), &k->task,
                                  &(struct err){0}) == 0;
    return k->is_in_doubt;
}

static void declare_dead(struct machine *machine)
{
    bool has_lost_request =
        machine->state == MACHINE_STARTING && machine->tier->backend->is_distant;
    if (!machine->was_lost)
        err_set(&machine->failure, &ERR_INTERNAL,
                has_lost_request ? "hutch-cluster ended while the box started"
                                 : "the box's processes are gone");
    machine->state = MACHINE_DEAD;
}

static void hear_refusal(struct kept *k)
{
    struct machine *machine = &k->machine;
    machine->state = MACHINE_DEAD;
    if (!machine->tier->backend->is_distant)
        return;
    machine->was_lost = k->adoption_tries_left > 0;
    /* Or a client would fetch it into the store, which is of no use. */
    if (machine->failure.kind == &ERR_NO_IMAGE)
        machine->failure.kind = &ERR_CLUSTER;
}

static void hear_keeper(struct kept *k)
{
    struct machine *machine = &k->machine;
    for (int heard = 1; heard > 0;) {
        struct slice m = {0};
        AUTO_FDS struct packet_fds fds = {0};
        heard = link_receive(&k->keeper, &m, &fds);
        uint64_t op = msg_get_u64(m, LF_OP, 0);
        bool starting = machine->state == MACHINE_STARTING;
        if (k->is_in_doubt && heard > 0 && machine->state == MACHINE_RUNNING)
            declare_dead(machine);
        if (op == KEEPER_USAGE) {
            hear_usage(k, m);
        } else if (starting && op == KEEPER_READY && fds.count == 2) {
            hear_ready(machine, m, &fds);
        } else if (starting && msg_get_err(m, &machine->failure) < 0) {
            hear_refusal(k);
        } else if (op == KEEPER_LOST && machine->state == MACHINE_RUNNING) {
            machine->was_lost = msg_get_err(m, &machine->failure) < 0;
        } else if (heard < 0 && machine->state < MACHINE_DEAD &&
                   !(starting ? try_adoption(k) : ask_if_dead(k))) {
            declare_dead(machine);
        }
    }
}

static void leave_behind(struct kept *k)
{
    log_line("cannot remove box %s: %s", k->machine.id, k->machine.failure.cause);
    tell_keeper(k, KEEPER_RENEW, LF_DEADLINE, 1);
    k->machine.state = MACHINE_LEFT_BEHIND;
    task_wake(k->machine.owner);
}

static void hear_removal(struct kept *k)
{
    struct slice m = {0};
    int heard = link_receive(&k->removal, &m, NULL);
    if (heard == 0)
        return;
    int outcome = heard < 0
                      ? err_set(&k->machine.failure, &ERR_INTERNAL, "the launcher did not answer")
                      : msg_get_err(m, &k->machine.failure);
    link_close(&k->removal);
    hear_keeper(k);
    if (outcome < 0)
        leave_behind(k);
    else
        k->machine.state = MACHINE_DESTROYED;
}

static void kept_step(void *context)
{
    struct kept *k = context;
    hear_keeper(k);
    if (k->machine.state == MACHINE_DESTROYING)
        hear_removal(k);
    task_wake(k->machine.owner);
}

static struct kept *kept_new(const struct tier *tier, const char *id, struct task *owner)
{
    struct kept *k = mem_zalloc(sizeof *k);
    k->machine = (struct machine){.tier = tier, .owner = owner, .control_fd = -1, .door_fd = -1};
    k->keeper.fd = k->removal.fd = -1;
    read_usage(slice_str(""), &k->machine.usage);
    snprintf(k->machine.id, sizeof k->machine.id, "%s", id);
    task_init(&k->task, kept_step, k);
    LIST_INSERT_HEAD(&all_kept[tier->backend->is_distant], k, entry);
    return k;
}

struct machine *machine_start(const struct tier *tier, const struct launch_spec *spec,
                              const json_t *image, struct task *owner)
{
    const struct backend *backend = tier->backend;
    struct kept *k = kept_new(tier, spec->id, owner);
    struct err *e = &k->machine.failure;
    AUTO_BUF struct buf fields = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&fields, spec);
    if ((backend->check && backend->check(spec, e) < 0) ||
        (backend->complete && backend->complete(tier, image, &spec->limits, &fields, e) < 0) ||
        link_open_to(backend, &k->keeper, LAUNCHER_START, buf_slice(&fields), &k->task, e) < 0) {
        k->machine.state = MACHINE_DEAD;
        task_wake(owner);
    }
    return &k->machine;
}

struct machine *machine_adopt(const struct tier *tier, const char *id, const json_t *enforced,
                              struct task *owner)
{
    struct kept *k = kept_new(tier, id, owner);
    if (json_text_at(enforced, "namespace", NULL))
        cluster_keep_namespace(json_text_at(enforced, "namespace", NULL));
    k->adoption_tries_left = 3;
    if (!try_adoption(k))
        task_wake(&k->task);
    return &k->machine;
}

void machine_set_deadline(struct machine *machine, int64_t deadline)
{
    tell_keeper((struct kept *)machine, KEEPER_RENEW, LF_DEADLINE, (uint64_t)deadline);
}

uint64_t machine_sample(struct machine *machine, bool thorough)
{
    struct kept *k = (struct kept *)machine;
    if (k->sampling) {
        k->sample_again = true;
        k->thorough_again = k->thorough_again || thorough;
        return machine->samples_taken + 2;
    }
    k->sampling = true;
    tell_keeper(k, KEEPER_SAMPLE, LF_THOROUGH, thorough);
    return machine->samples_taken + 1;
}

void machine_kill_tree(struct machine *machine, uint64_t pid)
{
    tell_keeper((struct kept *)machine, KEEPER_KILL_TREE, LF_PID, pid);
}

void machine_destroy(struct machine *machine)
{
    struct kept *k = (struct kept *)machine;
    machine->state = MACHINE_DESTROYING;
    if (ask_about(&k->machine, LAUNCHER_DESTROY, &k->removal, &k->task, &machine->failure) < 0)
        leave_behind(k);
}

void machine_await_removal(struct machine *machine, int64_t give_up_at)
{
    const struct kept *k = (struct kept *)machine;
    int64_t left = give_up_at - clock_steady_ms();
    if (k->removal.fd >= 0 && left > 0)
        poll(&(struct pollfd){k->removal.fd, POLLIN, 0}, 1, (int)left);
}

void machine_stir(struct machine *machine)
{
    struct kept *k = (struct kept *)machine;
    int64_t now = clock_steady_ms();
    if (machine->tier->backend->is_distant || now - k->stirred_at < KEEPER_STIR_MS)
        return;
    k->stirred_at = now;
    tell_keeper(k, KEEPER_STIR, LF_ASKED, false);
}

void machine_release(struct machine *machine)
{
    struct kept *k = (struct kept *)machine;
    chore_forget_machine(machine);
    link_close(&k->keeper);
    link_close(&k->removal);
    task_drop(&k->task);
    fd_drop(&machine->control_fd);
    fd_drop(&machine->door_fd);
    json_decref(machine->enforced);
    json_decref(machine->image_config);
    free(machine->warning);
    LIST_REMOVE(k, entry);
    if (machine->tier->backend == &BACKEND_KUBERNETES)
        cluster_reconsider();
    free(k);
}

size_t machines_count(const struct backend *backend, bool only_running)
{
    size_t count = 0;
    const struct kept *k;
    LIST_FOREACH (k, &all_kept[backend->is_distant], entry)
        count += k->machine.tier->backend == backend &&
                 (!only_running || k->machine.state == MACHINE_RUNNING);
    return count;
}

void machines_wake(const struct backend *backend)
{
    struct kept *k;
    LIST_FOREACH (k, &all_kept[backend->is_distant], entry)
        if (k->machine.tier->backend == backend)
            task_wake(k->machine.owner);
}
