#include "daemon/tier/cluster.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/tier/launcher.h"
#include "daemon/tier/machine.h"
#include "policy/kubernetes/kubernetes.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const int64_t FIRST_PAUSE = 50, LONGEST_PAUSE = SECONDS(5);

struct queued {
    STAILQ_ENTRY(queued) entry;
    enum launcher_op op;
    struct buf message;
    int link_fd; /* the far end */
};

static struct {
    struct task task;
    bool has_heard;     /* the manifest has been read, or has failed to be */
    json_t *manifest;   /* or NULL, and then `trouble` says why */
    struct err trouble; /* without a kind if there is none */
    json_t *wanted;     /* the SETTINGS that follow from the manifest */
    json_t *in_use;     /* those of the last hutch-cluster */
    char *namespace;    /* of the boxes that there are */
    struct link link;
    struct watch writable;
    int64_t started_at, next_start, pause; /* on the steady clock */
    STAILQ_HEAD(, queued) queue;
    bool took_channels;
} cluster = {.link.fd = -1, .queue = STAILQ_HEAD_INITIALIZER(cluster.queue)};

static bool has_boxes(void)
{
    return machines_count(&BACKEND_KUBERNETES, false) > 0;
}

static void queued_free(struct queued *q)
{
    buf_free(&q->message);
    fd_drop(&q->link_fd);
    free(q);
}

/* An adoption waits, since an error would mean that its box is dead. */
static void refuse_queued(void)
{
    AUTO_BUF struct buf answer = {.max = KIB(2)};
    msg_put_err(&answer, &cluster.trouble);
    struct queued *q = STAILQ_FIRST(&cluster.queue);
    STAILQ_INIT(&cluster.queue);
    for (struct queued *next; q; q = next) {
        next = STAILQ_NEXT(q, entry);
        if (q->op == LAUNCHER_ADOPT) {
            STAILQ_INSERT_TAIL(&cluster.queue, q, entry);
            continue;
        }
        packet_send(q->link_fd, buf_slice(&answer), NULL);
        queued_free(q);
    }
}

static void send_queued(void)
{
    struct queued *q;
    while ((q = STAILQ_FIRST(&cluster.queue)) &&
           packet_send(cluster.link.fd, buf_slice(&q->message),
                       &(struct packet_fds){{q->link_fd}, 1}) == 0) {
        STAILQ_REMOVE_HEAD(&cluster.queue, entry);
        queued_free(q);
    }
    bool is_full = q && errno == EAGAIN;
    watch_enable(&cluster.writable, is_full);
    if (q && !is_full)
        task_wake_in(&cluster.task, FIRST_PAUSE);
}

static void let_go(void)
{
    watch_drop(&cluster.writable);
    link_close(&cluster.link);
}

static void put_off(void)
{
    int64_t now = clock_steady_ms();
    if (now - cluster.started_at >= LONGEST_PAUSE)
        cluster.pause = 0;
    cluster.next_start = now + cluster.pause;
    cluster.pause = (int64_t)min_u64(max_u64(2 * cluster.pause, FIRST_PAUSE), LONGEST_PAUSE);
}

/* It held the far end of each box's channels. What was on its way there is lost, as it is when a
 * daemon dies, and the same cure applies. */
static void mourn(void)
{
    let_go();
    put_off();
    cluster.took_channels = machines_count(&BACKEND_KUBERNETES, true) > 0;
    log_line("hutch-cluster has gone; another will be started%s",
             cluster.took_channels ? ", and the boxes adopted anew" : "");
    if (cluster.took_channels)
        loop_stop();
}

/* Boxes are looked for where they were made, whatever the manifest has come to say. */
static json_t *settings_to_use(void)
{
    json_t *settings = json_copy(cluster.wanted);
    if (cluster.namespace && has_boxes() &&
        strcmp(cluster.namespace, json_text_at(settings, "namespace", "")) != 0)
        json_object_update_new(settings,
                               json_pack("{s:s,s:[]}", "namespace", cluster.namespace, "pools"));
    return settings;
}

static int start(struct err *e)
{
    json_decref(cluster.in_use);
    cluster.in_use = settings_to_use();
    cluster.started_at = clock_steady_ms();
    cluster_keep_namespace(json_text_at(cluster.in_use, "namespace", ""));
    AUTO_BUF struct buf fields = {.max = KIB(8)}, first = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_BUF struct buf text = {.max = LAUNCHER_MAX_MESSAGE};
    if (json_object_get(cluster.in_use, "kubeconfig"))
        msg_put_str(&fields, LF_VALUE, json_text_at(cluster.in_use, "kubeconfig", ""));
    json_write(&text, cluster.in_use);
    msg_put_u64(&first, LF_OP, CLUSTER_SETTINGS);
    msg_put(&first, CF_SETTINGS, buf_slice(&text));
    if (link_open(&cluster.link, LAUNCHER_CLUSTER, buf_slice(&fields), &cluster.task, e) < 0)
        return -1;
    link_send(&cluster.link, buf_slice(&first));
    watch_init(&cluster.writable, cluster.link.fd, EV_WRITE, &cluster.task);
    chore_sweep_again(&BACKEND_KUBERNETES);
    return 0;
}

static void start_if_due(void)
{
    struct err e;
    if (!kubernetes_is_chosen(cluster.manifest) && STAILQ_EMPTY(&cluster.queue))
        return;
    if (clock_steady_ms() >= cluster.next_start && start(&e) < 0) {
        log_line("%s", e.cause);
        put_off();
    }
    if (cluster.link.fd < 0)
        task_wake_in(&cluster.task, (int64_t)max_u64(cluster.pause, FIRST_PAUSE));
}

static void hear(void)
{
    struct slice m = {0};
    struct err e;
    int heard;
    while ((heard = link_receive(&cluster.link, &m, NULL)) > 0)
        if (msg_get_err(m, &e) < 0)
            log_line("%s", e.cause);
    if (heard < 0)
        mourn();
}

static void retire_if_outdated(void)
{
    if (json_equal(cluster.wanted, cluster.in_use) || has_boxes())
        return;
    let_go();
    mem_drop(&cluster.namespace);
    json_decrefp(&cluster.in_use);
}

static void cluster_step(void *unused)
{
    (void)unused;
    /* The watch goes first: a link closes its descriptor when it finds it ended. */
    if (cluster.link.fd >= 0) {
        watch_enable(&cluster.writable, false);
        hear();
    }
    if (!cluster.has_heard || cluster.took_channels)
        return;
    if (cluster.link.fd < 0 && cluster.wanted)
        start_if_due();
    if (cluster.link.fd >= 0)
        send_queued();
    else if (!cluster.wanted)
        refuse_queued();
}

static void wake(void)
{
    if (!cluster.task.step)
        task_init(&cluster.task, cluster_step, NULL);
    task_wake(&cluster.task);
}

static json_t *read_settings(const json_t *manifest, struct err *e)
{
    if (!json_object_get(manifest, "kubernetes")) {
        err_set(e, &ERR_UNSUPPORTED, "the manifest no longer has a `kubernetes` section");
        err_remedy(e, "Put it back; it can stay beside `backend: local`.");
        return NULL;
    }
    struct err skipped = {0};
    AUTO_JSON json_t *settings = kubernetes_settings(manifest, &skipped);
    if (skipped.kind)
        log_line("%s", skipped.cause);
    if (json_dumpb(settings, NULL, 0, JSON_COMPACT) < LAUNCHER_MAX_MESSAGE - KIB(1))
        return json_incref(settings);
    err_set(e, &ERR_TOO_LARGE, "the manifest's `kubernetes` makes for over 63 KiB of settings");
    err_remedy(e, "Keep fewer profiles warm, or use fewer labels and tolerations.");
    return NULL;
}

void cluster_heed(const json_t *manifest, const struct err *failure)
{
    bool is_same = cluster.manifest && json_equal(cluster.manifest, manifest);
    /* A slip in an edit takes nothing away. */
    if (is_same || (failure && cluster.manifest))
        return;
    bool was_troubled = cluster.trouble.kind;
    cluster.has_heard = true;
    cluster.trouble = failure ? *failure : (struct err){0};
    json_decref(cluster.wanted);
    json_decref(cluster.manifest);
    cluster.wanted = failure ? NULL : read_settings(manifest, &cluster.trouble);
    cluster.manifest = cluster.wanted ? json_deep_copy(manifest) : NULL;
    if (cluster_trouble() && has_boxes() && !was_troubled)
        log_line("the boxes on Kubernetes cannot be reached: %s", cluster.trouble.cause);
    retire_if_outdated();
    if (cluster.link.fd >= 0 && cluster.wanted && !json_equal(cluster.wanted, cluster.in_use))
        log_line("the manifest's new pools, canary and deadline wait for the next daemon, or until "
                 "there is no box");
    if (cluster.wanted || !STAILQ_EMPTY(&cluster.queue))
        wake();
    if (cluster_trouble())
        machines_wake(&BACKEND_KUBERNETES);
}

const json_t *cluster_manifest(struct err *e)
{
    if (!cluster.has_heard)
        err_set(e, &ERR_CONFLICT, "the daemon has not read its manifest yet");
    else if (!cluster.manifest)
        *e = cluster.trouble;
    return cluster.manifest;
}

int cluster_check_is_current(struct err *e)
{
    static const char *const places[] = {"namespace", "kubeconfig", "context"};
    AUTO_JSON json_t *in_force =
        cluster.link.fd < 0 ? settings_to_use() : json_incref(cluster.in_use);
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        const char *used = json_text_at(in_force, places[i], "");
        if (strcmp(used, json_text_at(cluster.wanted, places[i], "")) == 0)
            continue;
        err_set(e, &ERR_CONFLICT,
                "the manifest's `kubernetes.%s` has changed, and there are boxes from when it was "
                "'%.200s'",
                places[i], used);
        return err_remedy(e, "Change it back, or remove those boxes first.");
    }
    return 0;
}

int cluster_ask(enum launcher_op op, struct slice fields, struct err *e)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "reach hutch-cluster");
    struct queued *q = mem_zalloc(sizeof *q);
    *q = (struct queued){.op = op, .message.max = LAUNCHER_MAX_MESSAGE, .link_fd = pair[1]};
    msg_put_u64(&q->message, LF_OP, op);
    buf_append(&q->message, fields.ptr, fields.len);
    STAILQ_INSERT_TAIL(&cluster.queue, q, entry);
    wake();
    return pair[0];
}

void cluster_keep_namespace(const char *name)
{
    free(cluster.namespace);
    cluster.namespace = mem_strdup(name);
}

const struct err *cluster_trouble(void)
{
    return cluster.link.fd < 0 && cluster.trouble.kind ? &cluster.trouble : NULL;
}

void cluster_reconsider(void)
{
    retire_if_outdated();
    wake();
}

bool cluster_took_channels_along(void)
{
    return cluster.took_channels;
}
