#include "guest/anew.h"

#include "guest/command.h"
#include "guest/door_stream.h"
#include "guest/settings.h"
#include "guest/shell.h"
#include "wire/guest.h"
#include "wire/msg.h"

static bool has_variable(struct slice hello, struct slice entry)
{
    for (struct slice known; msg_next(&hello, GF_ENV, &known);)
        if (slice_same(known, entry))
            return true;
    return false;
}

/* A shell keeps what its user has made of the variables that the two boxes have in common. */
static void export_new_variables(struct slice hello)
{
    AUTO_BUF struct buf changed = {.max = FRAME_MAX_PAYLOAD};
    for (struct slice entry; msg_next(&hello, GF_ENV, &entry);)
        if (!has_variable(buf_slice(&settings()->hello), entry))
            msg_put(&changed, GF_ENV, entry);
    shells_export(buf_slice(&changed));
}

static struct slice find_keep(struct slice hello, uint64_t number)
{
    for (struct slice keep; msg_next(&hello, GF_KEEP, &keep);)
        if (msg_get_u64(keep, GF_PROCESS, 0) == number)
            return keep;
    return slice_str("");
}

static void put_kept(const struct command *c, struct buf *answer)
{
    AUTO_BUF struct buf kept = {.max = 64};
    msg_put_u64(&kept, GF_PROCESS, c->number);
    msg_put_u64(&kept, GF_PID, (uint64_t)c->pid);
    if (c->job)
        msg_put_u64(&kept, GF_TREE_PID, (uint64_t)job_supervisor(c->job));
    msg_put(answer, GF_KEEP, buf_slice(&kept));
}

void anew_begin(struct slice hello, struct buf *answer)
{
    export_new_variables(hello);
    door_streams_disown();
    for (struct command *c = NULL; (c = command_after(c));) {
        struct slice keep = find_keep(hello, c->number);
        command_hand_over(c, keep);
        if (keep.len)
            put_kept(c, answer);
    }
}
