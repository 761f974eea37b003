#include "cluster/canary.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "cluster/settings.h"
#include "wire/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PROOF_LASTS_MS = 10 * 60 * 1000,
    PROBE_MS = 900,
    RETRY_MS = 200,
    LEAST_GRACE_MS = 3000,
    ACCEPTS_AT_ONCE = 64,
};

struct trial {
    struct control control;
    struct task task;
    int64_t proven_at, first_probe_at, probed_at;
    bool is_probing;
    uint64_t visits_before;
};

static struct trial trials[3];
static struct {
    int fd;
    uint16_t port;
    uint64_t visits;
    struct task task;
    struct watch readable;
} canary = {.fd = -1};

/* Nothing is read or written: a visitor learns only that the port is open. */
static void count_visits(void *unused)
{
    (void)unused;
    int fd = 0;
    for (int i = 0; i < ACCEPTS_AT_ONCE && fd >= 0; i++) {
        if ((fd = accept4(canary.fd, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
            canary.visits++;
            close(fd);
        }
    }
    bool is_starved = fd < 0 && (errno == EMFILE || errno == ENFILE);
    watch_enable(&canary.readable, !is_starved);
    task_wake_in(&canary.task, is_starved ? RETRY_MS : -1);
}

static int listen_in(int family)
{
    union endpoint place =
        endpoint_of(&(struct address){.family = family == AF_INET ? ADDRESS_V4 : ADDRESS_V6},
                    settings.canary_port);
    socklen_t size = endpoint_size(&place);
    AUTO_FD int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        (family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) < 0) ||
        bind(fd, &place.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &place.any, &size) < 0)
        return -1;
    canary.port = endpoint_port(&place);
    return fd_take(&fd);
}

int canary_listen(struct err *e)
{
    if ((canary.fd = listen_in(AF_INET6)) < 0 && (canary.fd = listen_in(AF_INET)) < 0) {
        err_set(e, &ERR_UNSUPPORTED, "the canary cannot listen on port %u: %m",
                settings.canary_port);
        return err_remedy(e, "Choose another kubernetes.canary.port in the manifest.");
    }
    task_init(&canary.task, count_visits, NULL);
    watch_init(&canary.readable, canary.fd, EV_READ, &canary.task);
    watch_enable(&canary.readable, true);
    return 0;
}

uint16_t canary_port(void)
{
    return canary.port;
}

int64_t canary_grace_ms(void)
{
    return (int64_t)max_u64((uint64_t)settings.start_deadline / 8, LEAST_GRACE_MS);
}

static void conclude(struct trial *t)
{
    pod_release(&t->control.pod);
    bell_ring(&t->control.changed);
}

static const char *address_for(const struct line *line)
{
    return settings.canary_address ? settings.canary_address : line_own_address(line);
}

static void disprove(struct trial *t, enum line_reach reach)
{
    struct control *c = &t->control;
    err_set(&c->failure, &ERR_CLUSTER,
            "cannot tell whether NetworkPolicy is enforced: the control pod, which must reach the "
            "canary at %s port %u, %s",
            address_for(c->pod->line), canary.port,
            reach == REACH_CONNECTED ? "reached something else there"
            : reach == REACH_REFUSED ? "was refused"
                                     : "could not");
    err_remedy(&c->failure, "Let pods labelled hutch/role=control reach that port of the daemon's, "
                            "or correct kubernetes.canary in the manifest.");
    c->is_proven = false;
    conclude(t);
}

static void hear_probe(struct trial *t)
{
    struct control *c = &t->control;
    enum line_reach reach = line_probe_outcome(c->pod->line, 0);
    int64_t now = clock_steady_ms();
    if (reach == REACH_PENDING && now < c->pod->deadline + LEAST_GRACE_MS) {
        task_wake_in(&t->task, PROBE_MS);
        return;
    }
    t->is_probing = false;
    count_visits(NULL);
    if (reach == REACH_CONNECTED && canary.visits > t->visits_before) {
        snprintf(c->address.text, sizeof c->address.text, "%s", address_for(c->pod->line));
        c->is_proven = true;
        c->took = now - t->probed_at;
        t->proven_at = now;
        conclude(t);
    } else if (now - t->first_probe_at >= canary_grace_ms()) {
        disprove(t, reach);
    } else {
        task_wake_in(&t->task, RETRY_MS);
    }
}

static void probe(struct trial *t)
{
    struct line *line = t->control.pod->line;
    int64_t now = clock_steady_ms();
    if (!t->first_probe_at) {
        t->first_probe_at = now;
        t->visits_before = canary.visits;
    } else if (now - t->probed_at < RETRY_MS) {
        task_wake_in(&t->task, RETRY_MS);
        return;
    }
    t->is_probing = true;
    t->probed_at = now;
    line_probe(line, 0, address_for(line), canary.port, PROBE_MS);
    task_wake_in(&t->task, PROBE_MS);
}

/* A control pod that cannot start says nothing against an earlier proof. */
static void trial_step(void *context)
{
    struct trial *t = context;
    struct control *c = &t->control;
    if (!c->pod)
        return;
    if (c->pod->state == POD_FAILED) {
        c->failure = c->pod->failure;
        conclude(t);
    } else if (c->pod->state != POD_OPEN) {
        bell_ring(&c->changed);
    } else if (t->is_probing) {
        hear_probe(t);
    } else {
        probe(t);
    }
}

static void cap(json_t *object, const char *key, uint64_t most)
{
    uint64_t asked = (uint64_t)json_integer_at(object, key);
    json_object_set_new(object, key, json_integer((json_int_t)min_u64(asked, most)));
}

/* On the same nodes, but small and of our own image: one box's wishes must not stop all others. */
static json_t *control_shape(const json_t *shape)
{
    json_t *own = json_deep_copy(shape), *requests = json_object_get(own, "requests");
    json_object_set(own, "image", json_object_get(own, "runtime_image"));
    json_object_set_new(own, "millicpus", json_integer(1000));
    json_object_set_new(own, "memory", json_integer(MIB(256)));
    json_object_set_new(own, "disk", json_integer(MIB(64)));
    cap(requests, "millicpus", 100);
    cap(requests, "memory", MIB(128));
    return own;
}

struct control *canary_control(const json_t *shape)
{
    const char *isolation = json_text_at(shape, "isolation", "");
    struct trial *t = &trials[strcmp(isolation, "gvisor") == 0    ? 1
                              : strcmp(isolation, "microvm") == 0 ? 2
                                                                  : 0];
    struct control *c = &t->control;
    if (c->pod || (c->is_proven && clock_steady_ms() - t->proven_at < PROOF_LASTS_MS))
        return c;
    if (!t->task.step)
        task_init(&t->task, trial_step, t);
    AUTO_JSON json_t *own = control_shape(shape);
    t->first_probe_at = 0;
    t->is_probing = false;
    c->pod = pod_create(own, ROLE_CONTROL, &t->task);
    return c;
}

void canary_close(void)
{
    for (size_t i = 0; i < ARRAY_LEN(trials); i++)
        pod_release(&trials[i].control.pod);
    watch_drop(&canary.readable);
    task_drop(&canary.task);
    fd_drop(&canary.fd);
}
