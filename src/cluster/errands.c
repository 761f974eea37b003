#include "cluster/errands.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "cluster/answer.h"
#include "cluster/api/call.h"
#include "cluster/pod.h"
#include "cluster/settings.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROBE_MS = 5000, DELETION_MS = 3000, IDS_AT_ONCE = 1000 };

struct errand {
    struct task task;
    int link_fd;
    struct call *admission, *version;
    char pod[POD_NAME_SIZE];
    struct listener on_deletion;
    int64_t deadline;
    struct buf ids;
    struct watch writable;
};

static struct errand *errand_new(void (*step)(void *), int link_fd)
{
    struct errand *errand = mem_zalloc(sizeof *errand);
    errand->link_fd = link_fd;
    task_init(&errand->task, step, errand);
    task_wake(&errand->task);
    return errand;
}

static void errand_free(struct errand *errand)
{
    call_release(&errand->admission);
    call_release(&errand->version);
    listener_drop(&errand->on_deletion);
    watch_drop(&errand->writable);
    buf_free(&errand->ids);
    fd_drop(&errand->link_fd);
    task_drop(&errand->task);
    free(errand);
}

static void probe_step(void *context)
{
    struct errand *errand = context;
    if (!errand->admission->outcome || !errand->version->outcome)
        return;
    AUTO_BUF struct buf fields = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_FREE char *version =
        mem_format("Kubernetes %.100s", json_text_at(errand->version->reply, "gitVersion", "?"));
    if (errand->admission->outcome > 0) {
        msg_put_str(&fields, LF_VERSION, version);
    } else {
        reasons_advise(&errand->admission->failure);
        msg_put_err(&fields, &errand->admission->failure);
    }
    answer_with(&errand->link_fd, buf_slice(&fields));
    errand_free(errand);
}

void errand_probe(struct slice request, int link_fd)
{
    struct err e;
    AUTO_JSON json_t *shape = json_parse(msg_get(request, CF_POD), &e);
    AUTO_JSON json_t *object = shape ? pod_describe(shape, ROLE_BOX, &e) : NULL;
    if (!object) {
        answer_error(&link_fd, &e);
        return;
    }
    AUTO_FREE char *path = settings_path("pods", "?dryRun=All");
    struct errand *errand = errand_new(probe_step, link_fd);
    errand->admission = call_start("POST", path, object, PROBE_MS, &errand->task);
    errand->version = call_start("GET", "/version", NULL, PROBE_MS, &errand->task);
}

static void deletion_step(void *context)
{
    struct errand *errand = context;
    int64_t left = errand->deadline - clock_steady_ms();
    if (left > 0 && reaper_has(errand->pod)) {
        task_wake_in(&errand->task, left);
        return;
    }
    answer_with(&errand->link_fd, slice_str(""));
    errand_free(errand);
}

void errand_await_deletion(const char *pod, int link_fd)
{
    struct errand *errand = errand_new(deletion_step, link_fd);
    snprintf(errand->pod, sizeof errand->pod, "%s", pod);
    errand->deadline = clock_steady_ms() + DELETION_MS;
    bell_listen(reaper_bell(), &errand->on_deletion, &errand->task);
}

static void listing_step(void *context)
{
    struct errand *errand = context;
    while (errand->ids.len) {
        AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
        size_t len = min_u64(errand->ids.len, (uint64_t)IDS_AT_ONCE * BOX_ID_SIZE);
        for (size_t at = 0; at < len; at += BOX_ID_SIZE)
            msg_put_str(&m, LF_BOX, (const char *)errand->ids.data + at);
        if (packet_send(errand->link_fd, buf_slice(&m), NULL) < 0) {
            if (errno == EAGAIN)
                return;
            break;
        }
        buf_consume(&errand->ids, len);
    }
    errand_free(errand);
}

void errand_list_boxes(struct buf ids, int link_fd)
{
    struct errand *errand = errand_new(listing_step, link_fd);
    errand->ids = ids;
    watch_init(&errand->writable, link_fd, EV_WRITE, &errand->task);
    watch_enable(&errand->writable, true);
}
