#include "daemon/core/capacity.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/box.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { DESCRIPTORS_FOR_A_BOX = 4, OTHER_DESCRIPTORS = 256, LOOK_AGAIN_MS = 100 };

static struct capacity_settings settings;
static TAILQ_HEAD(, queue_place) queue = TAILQ_HEAD_INITIALIZER(queue);
static uint64_t queue_length;
static struct task usher;
static struct listener boxes_changed;

/* Memory comes free without a sign, so the first in line looks now and then. */
static void wake_waiting(void *unused)
{
    (void)unused;
    struct queue_place *place;
    TAILQ_FOREACH (place, &queue, link)
        if (place == TAILQ_FIRST(&queue) || clock_steady_ms() >= place->gives_up_at)
            task_wake(place->owner);
    task_wake_in(&usher, queue_length ? LOOK_AGAIN_MS : -1);
}

void capacity_start(void)
{
    capacity_heed(NULL);
    task_init(&usher, wake_waiting, NULL);
    bell_listen(&live_boxes_changed, &boxes_changed, &usher);
}

void capacity_heed(const json_t *manifest)
{
    settings = capacity_settings_of(manifest);
}

const struct capacity_settings *capacity_settings(void)
{
    return &settings;
}

/* UINT64_MAX if the kernel does not say. */
static uint64_t available_memory(void)
{
    static const char name[] = "MemAvailable:";
    AUTO_BUF struct buf text = {.max = KIB(8)};
    file_read(AT_FDCWD, "/proc/meminfo", &text);
    const char *line = strstr(buf_str(&text), name);
    return line ? KIB(strtoull(line + strlen(name), NULL, 10)) : UINT64_MAX;
}

static uint64_t most_boxes(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    uint64_t possible = (max_u64(files.rlim_cur, 2 * OTHER_DESCRIPTORS) - OTHER_DESCRIPTORS) /
                        DESCRIPTORS_FOR_A_BOX;
    return settings.boxes ? min_u64(settings.boxes, possible) : possible;
}

int capacity_check(const struct tier *tier, uint64_t boxes, struct err *e)
{
    /* What is still starting has yet to take its share. */
    uint64_t needed = settings.free_memory + boxes * tier->least_memory;
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        boxes++;
        if (box->phase == BOX_LAUNCHING && box->machine)
            needed += box->machine->tier->least_memory;
    }
    if (boxes > most_boxes())
        return err_set(e, &ERR_FULL, "this daemon has room for %" PRIu64 " boxes at once",
                       most_boxes());
    if (tier->least_memory && available_memory() < needed)
        return err_set(e, &ERR_FULL, "another box would leave this machine less than %s of memory",
                       units_size(settings.free_memory).text);
    return 0;
}

static int refuse(struct queue_place *place, const char *why, struct err *e)
{
    const struct err full = *e;
    capacity_leave(place);
    return err_set(e, &ERR_FULL, "%s, and %s", full.cause, why);
}

int capacity_await(struct queue_place *place, const struct tier *tier, struct task *owner,
                   struct err *e)
{
    bool is_next = TAILQ_EMPTY(&queue) || TAILQ_FIRST(&queue) == place;
    if (capacity_check(tier, 1, e) == 0) {
        if (is_next) {
            capacity_leave(place);
            return 1;
        }
        err_set(e, &ERR_FULL, "earlier requests are waiting for room");
    }
    if (place->owner)
        return clock_steady_ms() < place->gives_up_at ? 0 : refuse(place, "none came free", e);
    if (queue_length >= settings.queue)
        return refuse(place, "the queue is full", e);
    *place = (struct queue_place){.owner = owner, .gives_up_at = clock_steady_ms() + settings.wait};
    TAILQ_INSERT_TAIL(&queue, place, link);
    queue_length++;
    task_wake(&usher);
    return 0;
}

void capacity_leave(struct queue_place *place)
{
    if (!place->owner)
        return;
    TAILQ_REMOVE(&queue, place, link);
    queue_length--;
    place->owner = NULL;
    task_wake(&usher);
}
