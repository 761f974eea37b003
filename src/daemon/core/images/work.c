#include "daemon/core/images/work.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/tier/launcher.h"
#include "loop/courier.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RUNNING = 8,
    MAX_STREAMS = 16,
    MAX_WORKS = 256,
    MESSAGES_A_TURN = 64,
    LONGEST_WHAT = 100
};

struct image_work {
    TAILQ_ENTRY(image_work) link;
    enum { WORK_QUEUED, WORK_RUNNING, WORK_DONE, WORK_FAILED } state;
    enum image_job job;
    bool streams, has_snapshot;
    struct task task, *owner;
    struct buf order; /* for the launcher */
    json_t *request;  /* these two until it runs */
    int fd;
    struct courier *helper;
    int64_t patience, last_heard;
    json_t *progress, *result;
    struct err failure;
};

struct bell image_work_ended;
static TAILQ_HEAD(, image_work) works = TAILQ_HEAD_INITIALIZER(works);

size_t image_work_count(void)
{
    size_t count = 0;
    const struct image_work *work;
    TAILQ_FOREACH (work, &works, link)
        count++;
    return count;
}

/* Streams are counted apart and never wait for each other, since one may feed another. */
static size_t count_unfinished(bool streams, bool with_queued)
{
    size_t count = 0;
    const struct image_work *work;
    TAILQ_FOREACH (work, &works, link)
        count += work->streams == streams &&
                 (work->state == WORK_RUNNING || (with_queued && work->state == WORK_QUEUED));
    return count;
}

/* A collection is only started when there is no other work, so it is the first if it is there. */
static bool has_its_turn(const struct image_work *work)
{
    const struct image_work *first = TAILQ_FIRST(&works);
    if (first != work && first->job == IMAGE_COLLECT)
        return false;
    return work->streams || count_unfinished(false, false) < MAX_RUNNING;
}

static void wake_queued(void)
{
    struct image_work *work;
    TAILQ_FOREACH (work, &works, link)
        if (work->state == WORK_QUEUED)
            task_wake(&work->task);
}

static void let_helper_go(struct image_work *work)
{
    courier_free(work->helper);
    work->helper = NULL;
    fd_drop(&work->fd);
    json_decref(work->request);
    work->request = NULL;
    wake_queued();
}

static int launch(struct image_work *work, struct err *e)
{
    int link = launcher_ask(LAUNCHER_IMAGE_JOB, buf_slice(&work->order), SOCK_STREAM, e);
    if (link < 0)
        return -1;
    work->helper = courier_open(link, &work->task);
    work->state = WORK_RUNNING;
    work->last_heard = clock_steady_ms();
    AUTO_FD int fd = fd_take(&work->fd);
    json_t *request = work->request;
    work->request = NULL;
    return courier_send(work->helper, request, fd, e);
}

static void note_progress(struct image_work *work, const json_t *message)
{
    const char *what = json_text_at(message, "what", "");
    int64_t done = json_integer_at(message, "done"), total = json_integer_at(message, "total");
    json_decref(work->progress);
    work->progress = json_pack("{s:o,s:I}", "what", json_lossy_cut(what, LONGEST_WHAT), "done",
                               (json_int_t)(done > 0 ? done : 0));
    if (total > 0)
        json_object_set_new(work->progress, "total", json_integer(total));
    task_wake(work->owner);
}

/* As image_work_outcome(). */
static int take_message(struct image_work *work, const json_t *message, struct err *e)
{
    const char *op = json_text_at(message, "op", "");
    work->last_heard = clock_steady_ms();
    if (strcmp(op, "progress") == 0) {
        note_progress(work, message);
        return 0;
    }
    if (strcmp(op, "done") != 0)
        return err_set(e, &ERR_INTERNAL, "the image helper sent what it should not");
    if (json_object_get(message, "error"))
        return json_to_err(message, e);
    work->result =
        image_result_check(work->job, work->has_snapshot, json_object_get(message, "result"), e);
    return work->result ? 1 : -1;
}

static int listen_to_helper(struct image_work *work, struct err *e)
{
    for (int i = 0; i < MESSAGES_A_TURN; i++) {
        AUTO_JSON json_t *message = NULL;
        int status = courier_receive(work->helper, &message, NULL);
        if (status < 0)
            return err_set(e, &ERR_INTERNAL, "the image helper ended before it had finished");
        if (status == 0) {
            int64_t left = work->last_heard + work->patience - clock_steady_ms();
            if (work->patience && left <= 0)
                return err_set(e, &ERR_INTERNAL, "the image helper has been silent for %s",
                               units_duration(work->patience).text);
            task_wake_in(&work->task, work->patience ? left : -1);
            return 0;
        }
        status = take_message(work, message, e);
        if (status != 0)
            return status;
    }
    /* By the clock, so that a helper that floods us leaves the others their turn. */
    task_wake_in(&work->task, 1);
    return 0;
}

static void work_step(void *context)
{
    struct image_work *work = context;
    int outcome = 0;
    if (work->state == WORK_QUEUED && has_its_turn(work))
        outcome = launch(work, &work->failure);
    if (work->state == WORK_RUNNING && outcome == 0)
        outcome = listen_to_helper(work, &work->failure);
    if (outcome == 0)
        return;
    work->state = outcome > 0 ? WORK_DONE : WORK_FAILED;
    let_helper_go(work);
    task_wake(work->owner);
}

struct image_work *image_work_start(enum image_job job, struct image_subject subject,
                                    json_t *request, int fd, struct task *owner, struct err *e)
{
    AUTO_JSON json_t *taken = request;
    if (image_work_count() >= MAX_WORKS ||
        (fd >= 0 && count_unfinished(true, true) >= MAX_STREAMS)) {
        err_set(e, &ERR_LIMIT, "too many pulls, imports, exports and build steps are under way");
        err_remedy(e, "Try again when some have finished.");
        return NULL;
    }
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 && copy < 0) {
        err_sys(e, "pass a descriptor on");
        return NULL;
    }
    struct image_work *work = mem_zalloc(sizeof *work);
    *work = (struct image_work){.job = job,
                                .streams = fd >= 0,
                                .has_snapshot = subject.snapshot,
                                .owner = owner,
                                .order.max = LAUNCHER_MAX_MESSAGE,
                                .request = json_incref(taken),
                                .fd = copy,
                                .patience = IMAGE_PATIENCE_MS};
    msg_put_u64(&work->order, LF_JOB, job);
    if (subject.box)
        msg_put_str(&work->order, LF_BOX, subject.box);
    if (subject.snapshot)
        msg_put_str(&work->order, LF_SNAPSHOT, subject.snapshot);
    TAILQ_INSERT_TAIL(&works, work, link);
    task_init(&work->task, work_step, work);
    task_wake(&work->task);
    return work;
}

int image_work_outcome(struct image_work *work, const json_t **result, struct err *e)
{
    if (work->state == WORK_FAILED) {
        *e = work->failure;
        return -1;
    }
    *result = work->result;
    return work->state == WORK_DONE;
}

json_t *image_work_progress(struct image_work *work)
{
    json_t *progress = work->progress;
    work->progress = NULL;
    return progress;
}

void image_work_set_patience(struct image_work *work, int64_t ms)
{
    if (ms != work->patience)
        task_wake(&work->task);
    work->patience = ms;
    work->last_heard = clock_steady_ms();
}

void image_work_release(struct image_work *work)
{
    if (!work)
        return;
    /* What a pull leaves is kept, for the next one to go on from. */
    if (work->state != WORK_DONE && (work->job == IMAGE_IMPORT || work->job == IMAGE_COMMIT))
        images_collect();
    TAILQ_REMOVE(&works, work, link);
    let_helper_go(work);
    task_drop(&work->task);
    buf_free(&work->order);
    json_decref(work->progress);
    json_decref(work->result);
    free(work);
    if (TAILQ_EMPTY(&works))
        bell_ring(&image_work_ended);
}
