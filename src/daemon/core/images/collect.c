/* A collection runs alone, and keeps each image that is stored or in use when it starts. Only work
 * can add an image and a box can only start from one that is kept, so nothing that it deletes can
 * come to be needed while it runs. */
#include "daemon/core/images/work.h"

#include "base/log.h"
#include "daemon/core/core.h"
#include "daemon/store/images.h"

static struct {
    struct task task;
    struct listener idle;
    struct bell changed;
    struct image_work *work;
    uint64_t wanted, started, finished; /* tickets */
    int outcome;                        /* of the last that finished */
    int64_t freed;
    struct err failure;
} collector;

static json_t *images_to_keep(void)
{
    AUTO_JSON json_t *used = images_in_use();
    json_t *keep = json_array();
    for (int64_t after = 0;;) {
        AUTO_JSON json_t *image = store_next_image(&after);
        if (!image)
            break;
        json_array_append(keep, json_object_get(image, "id"));
        json_object_del(used, json_text_at(image, "id", ""));
    }
    for (void *at = json_object_iter(used); at; at = json_object_iter_next(used, at))
        json_array_append_new(keep, json_string(json_object_iter_key(at)));
    return keep;
}

static void finish(int outcome, const json_t *result)
{
    if (outcome < 0)
        log_line("cannot collect the image store: %s", collector.failure.cause);
    collector.outcome = outcome;
    collector.freed = json_integer_at(result, "freed");
    collector.finished = collector.started;
    image_work_release(collector.work);
    collector.work = NULL;
}

static void start(void)
{
    collector.started = collector.wanted;
    /* No record may outlive its files. */
    if (core_commit(&collector.failure) == 0)
        collector.work = image_work_start(IMAGE_COLLECT, (struct image_subject){0},
                                          json_pack("{s:o}", "keep", images_to_keep()), -1,
                                          &collector.task, &collector.failure);
    if (!collector.work)
        finish(-1, NULL);
}

static void collect_step(void *unused)
{
    (void)unused;
    const json_t *result = NULL;
    int outcome =
        collector.work ? image_work_outcome(collector.work, &result, &collector.failure) : 0;
    if (outcome != 0)
        finish(outcome, result);
    if (collector.wanted > collector.started && image_work_count() == 0)
        start();
    bell_ring(&collector.changed);
}

uint64_t images_collect(void)
{
    if (!collector.task.step) {
        task_init(&collector.task, collect_step, NULL);
        bell_listen(&image_work_ended, &collector.idle, &collector.task);
    }
    task_wake(&collector.task);
    return collector.wanted = collector.started + 1;
}

int images_collect_outcome(uint64_t ticket, struct listener *listener, struct task *owner,
                           json_t *result, struct err *e)
{
    bool finished = collector.finished >= ticket;
    if (!finished && (collector.work || image_work_count() == 0)) {
        bell_listen(&collector.changed, listener, owner);
        return 0;
    }
    if (finished && collector.outcome < 0) {
        *e = collector.failure;
        return -1;
    }
    json_object_set_new(result, "freed", json_integer(finished ? collector.freed : 0));
    json_object_set_new(result, "deferred", json_boolean(!finished));
    return 1;
}
