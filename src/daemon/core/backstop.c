#include "daemon/core/backstop.h"

#include "base/mem.h"

#include <stdlib.h>

enum { FIRST_WAIT_MS = 100, LATER_WAIT_MS = 1000 };

struct backstop {
    struct task task;
    struct box *box;
    uint32_t run, stream_id;
    uint64_t tree_pid;
};

static void backstop_step(void *context)
{
    struct backstop *b = context;
    if (!b->box->revived && b->run == b->box->runs &&
        channel_has_stream(b->box->channel, b->stream_id)) {
        machine_kill_tree(b->box->machine, b->tree_pid);
        b->box->culled = b->box->culled || b->tree_pid == 1;
        task_wake_in(&b->task, LATER_WAIT_MS);
        return;
    }
    task_drop(&b->task);
    box_drop(&b->box);
    free(b);
}

void backstop_kill(struct box *box, const struct stream *request, uint64_t tree_pid)
{
    if (!request || !tree_pid)
        return;
    struct backstop *b = mem_zalloc(sizeof *b);
    *b = (struct backstop){.box = box_reference(box),
                           .run = box->runs,
                           .stream_id = request->id,
                           .tree_pid = tree_pid};
    task_init(&b->task, backstop_step, b);
    task_wake_in(&b->task, FIRST_WAIT_MS);
}
