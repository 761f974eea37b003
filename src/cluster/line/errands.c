/* Pauses and snapshots, which a box has one at a time. */
#include "cluster/line/parts.h"

#include "base/clock.h"
#include "base/mem.h"
#include "cluster/answer.h"
#include "wire/msg.h"

#include <stdlib.h>

static const int64_t PATIENCE = SECONDS(45), CHECK_MS = SECONDS(1);
/* A snapshot earns a millisecond for so many bytes, so a pod cannot drip one for ever. */
static const uint64_t SLOWEST_PER_MS = 256;

struct errand {
    struct tether link;
    uint32_t stream; /* 0 until it is begun, and again once the pod has answered */
    int64_t begun_at, heard_at;
    bool paused;
    char snapshot[SNAPSHOT_ID_SIZE]; /* empty for a pause */
    bool durably;
    struct intake *intake;
    TAILQ_ENTRY(errand) entry;
};

static uint32_t ask_for_pause(struct line *line, bool paused)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_PAUSED, paused);
    return line_ask(line, POD_PAUSE, &m);
}

/* `failure` is NULL if it succeeded. */
static void finish(struct line *line, struct errand *errand, const struct err *failure)
{
    AUTO_BUF struct buf facts = {.max = 64};
    if (errand->intake) {
        msg_put_u64(&facts, LF_STORAGE, STORAGE_DIRECTORY);
        msg_put_u64(&facts, LF_USED_DISK, intake_size(errand->intake));
    }
    intake_drop(&errand->intake);
    /* The pod may yet do what we have given up on. */
    if (errand->stream && *errand->snapshot && line->state != LINE_ENDED)
        duct_put(&line->duct, (struct frame){.type = FRAME_CANCEL, .stream = errand->stream});
    else if (errand->stream && !*errand->snapshot)
        ask_for_pause(line, !errand->paused);
    int fd = tether_release(&errand->link);
    if (failure)
        answer_error(&fd, failure);
    else
        answer_with(&fd, buf_slice(&facts));
    TAILQ_REMOVE(&line->errands, errand, entry);
    free(errand);
}

void errands_hear(struct line *line, const struct frame *frame)
{
    struct errand *errand = TAILQ_FIRST(&line->errands);
    struct err e;
    if (!errand || !errand->stream || errand->stream != frame->stream)
        return;
    errand->heard_at = clock_steady_ms();
    if (frame->type == FRAME_DATA && errand->intake && intake_add(errand->intake, frame, &e) < 0) {
        finish(line, errand, &e);
    } else if (frame->type == FRAME_CLOSE) {
        errand->stream = 0;
        if (line_get_error(frame->payload, &e) < 0)
            finish(line, errand, &e);
        else if (!errand->intake)
            finish(line, errand, NULL);
    }
}

static int begin(struct line *line, struct errand *errand, struct err *e)
{
    errand->begun_at = errand->heard_at = clock_steady_ms();
    if (!*errand->snapshot)
        errand->stream = ask_for_pause(line, errand->paused);
    else if ((errand->intake = intake_begin(errand->snapshot, line->disk_limit, e)))
        errand->stream = line_ask(line, POD_SNAPSHOT, NULL);
    return errand->stream ? 0 : -1;
}

static int64_t time_left(const struct errand *errand)
{
    int64_t earned = errand->intake ? (int64_t)(intake_size(errand->intake) / SLOWEST_PER_MS) : 0;
    int64_t since = errand->begun_at + earned;
    return (since < errand->heard_at ? since : errand->heard_at) + PATIENCE - clock_steady_ms();
}

/* 1 when it is done, 0 until then, or -1. */
static int advance(struct line *line, struct errand *errand, struct err *e)
{
    /* The daemon sends nothing on such a link. It has closed it. */
    if (errand->link.readable.ready && *errand->snapshot)
        return err_set(e, &ERR_CONFLICT, "the snapshot is no longer wanted");
    watch_enable(&errand->link.readable, *errand->snapshot);
    if (!errand->begun_at && begin(line, errand, e) < 0)
        return -1;
    if (!errand->stream)
        return intake_finish(errand->intake, errand->durably, &line->task, e);
    if (time_left(errand) > 0)
        return 0;
    err_set(e, &ERR_CLUSTER, "the box's pod is too slow to answer");
    return err_remedy(e, "Try again, and check its node.");
}

int64_t errands_step(struct line *line)
{
    for (struct errand *errand; (errand = TAILQ_FIRST(&line->errands));) {
        struct err e;
        int outcome = advance(line, errand, &e);
        if (outcome == 0)
            return errand->stream ? CHECK_MS : -1;
        finish(line, errand, outcome < 0 ? &e : NULL); // NOLINT(clang-analyzer-unix.Malloc)
    }
    return -1;
}

static int refuse(struct err *e)
{
    return err_set(e, &ERR_BOX_ENDED, "the box's processes are gone, and its files with them");
}

void errands_end(struct line *line)
{
    struct err e;
    refuse(&e);
    for (struct errand *errand = TAILQ_FIRST(&line->errands), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, entry);
        finish(line, errand, &e);
    }
}

static void enqueue(struct line *line, struct errand wanted, int link_fd)
{
    struct err e;
    if (line->state == LINE_ENDED) {
        refuse(&e);
        answer_error(&link_fd, &e);
        return;
    }
    struct errand *errand = mem_zalloc(sizeof *errand);
    *errand = wanted;
    tether_hold(&errand->link, link_fd, &line->task);
    watch_enable(&errand->link.readable, false); /* until its turn */
    TAILQ_INSERT_TAIL(&line->errands, errand, entry);
    task_wake(&line->task);
}

void line_pause(struct line *line, struct slice request, int link_fd)
{
    enqueue(line, (struct errand){.paused = msg_get_u64(request, LF_PAUSED, 0)}, link_fd);
}

void line_snapshot(struct line *line, struct slice request, int link_fd)
{
    struct errand wanted = {.durably = !msg_get_u64(request, LF_FLEETING, 0)};
    struct err e;
    if (snapshots_get_id(request, wanted.snapshot, &e) < 0)
        answer_error(&link_fd, &e);
    else
        enqueue(line, wanted, link_fd);
}
