/* A collection runs alone, and keeps each image that is stored or in use when it starts. Only work
 * can add an image and a box can only start from one that is kept, so nothing that it deletes can
 * come to be needed while it runs. */
#include "daemon/core/images/work.h"

#include "base/log.h"
#include "daemon/core/spares.h"
#include "daemon/store/images.h"
#include "daemon/store/store.h"
#include "loop/flush.h"

static struct {
    struct task task;
    struct listener idle;
    struct bell changed;
    struct flush *flush;
    struct image_work *work;
    bool thorough;
    uint64_t wanted, flushing, started, finished; /* tickets */
    int outcome;                                  /* of the last that finished */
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
    task_wake(&collector.task);
}

static bool can_start(void)
{
    return collector.wanted > collector.started && image_work_count() == 0;
}

/* As image_work_outcome(). A removal reaches the disk first, so that a power cut brings back no
 * record whose files are gone. */
static int advance(const json_t **result, struct err *e)
{
    if (collector.work)
        return image_work_outcome(collector.work, result, e);
    if (!collector.flush && !can_start())
        return 0;
    if (!collector.flush) {
        collector.flushing = collector.wanted;
        collector.flush = store_flush(&collector.task, e);
    }
    int flushed = collector.flush ? flush_outcome(collector.flush, e) : -1;
    if (flushed == 0)
        return 0;
    flush_release(&collector.flush);
    if (flushed > 0 && (collector.flushing != collector.wanted || !can_start())) {
        task_wake(&collector.task);
        return 0;
    }
    collector.started = collector.wanted;
    if (flushed < 0)
        return -1;
    spares_discard(); /* they hold no image */
    json_t *request =
        json_pack("{s:o,s:b}", "keep", images_to_keep(), "partial", collector.thorough);
    collector.thorough = false;
    collector.work =
        image_work_start(IMAGE_COLLECT, (struct image_subject){0}, request, -1, &collector.task, e);
    return collector.work ? 0 : -1;
}

static void collect_step(void *unused)
{
    (void)unused;
    const json_t *result = NULL;
    int outcome = advance(&result, &collector.failure);
    if (outcome != 0)
        finish(outcome, result);
    bell_ring(&collector.changed);
}

uint64_t images_collect(void)
{
    if (!collector.task.step) {
        task_init(&collector.task, collect_step, NULL);
        bell_listen(&image_work_ended, &collector.idle, &collector.task);
    }
    task_wake(&collector.task);
    return ++collector.wanted;
}

uint64_t images_collect_thoroughly(void)
{
    collector.thorough = true;
    return images_collect();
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
