#include "guest/blame.h"

#include "base/mem.h"
#include "guest/command.h"
#include "wire/door.h"
#include "wire/guest.h"
#include "wire/msg.h"

/* Beyond this, the commands that finished first lose theirs. */
enum { MAX_KEPT_BYTES = 1024 * 1024 };

static size_t kept_bytes;

void blame_forget(struct buf *denials)
{
    kept_bytes -= denials->len;
    buf_free(denials);
}

static bool would_keep(const struct command *c, struct slice denial)
{
    if (c->phase == COMMAND_FINISHED)
        return false;
    size_t count = 0;
    for (struct slice rest = buf_slice(&c->denials), kept; msg_next(&rest, GF_DENIAL, &kept);
         count++)
        if (slice_same(kept, denial))
            return false;
    return count < DOOR_DENIALS_KEPT;
}

static void keep(struct command *c, struct slice denial)
{
    kept_bytes -= c->denials.len;
    c->denials.max = FRAME_MAX_PAYLOAD;
    msg_put(&c->denials, GF_DENIAL, denial);
    kept_bytes += c->denials.len;
}

static void make_room(void)
{
    for (struct command *c = NULL; kept_bytes > MAX_KEPT_BYTES && (c = command_after(c));)
        if (c->phase == COMMAND_FINISHED)
            blame_forget(&c->denials);
}

/* Whether the search for an owner could change who gets the denial. */
static bool needs_search(struct slice denial)
{
    size_t alive = 0;
    bool is_wanted = false;
    for (const struct command *c = NULL; (c = command_after(c));) {
        alive += c->job != NULL;
        is_wanted = is_wanted || would_keep(c, denial);
    }
    return is_wanted && alive > 1;
}

void blame(struct slice denial, const struct socket_name *asker)
{
    if (denial.len > DOOR_MAX_DENIAL || !asker->type)
        return;
    const struct job *culprit = needs_search(denial) ? job_of_process(socket_owner(asker)) : NULL;
    for (struct command *c = NULL; (c = command_after(c));)
        if ((!culprit || c->job == culprit) && would_keep(c, denial))
            keep(c, denial);
    make_room();
}
