#include "launcher/stillness.h"

#include "base/proctree.h"

#include <signal.h>

void stillness_init(struct stillness *s, const struct cgroup *cgroup, pid_t first,
                    struct sandbox *sandbox, int stop_fd)
{
    *s = (struct stillness){.sandbox = sandbox, .stop_fd = stop_fd};
    freezer_init(&s->freezer, cgroup, first);
}

int stillness_begin(struct stillness *s, struct err *e)
{
    if (s->sandbox && sandbox_still(s->sandbox, e) < 0)
        return -1;
    /* The other way is to trace, and gVisor may be doing that itself. */
    if (s->sandbox && s->freezer.switch_fd < 0)
        return 0;
    return freezer_freeze(&s->freezer, s->stop_fd, e);
}

int stillness_save(struct stillness *s, bool leave, struct err *e)
{
    if (!s->sandbox) {
        err_set(e, &ERR_UNSUPPORTED, "a container's memory cannot be saved");
        return err_remedy(e, "Use a box with --isolation gvisor or microvm.");
    }
    freezer_thaw(&s->freezer);
    int status = sandbox_save(s->sandbox, leave, e);
    struct err ignored;
    return stillness_begin(s, status < 0 ? &ignored : e) < 0 ? -1 : status;
}

int stillness_end(struct stillness *s, struct err *e)
{
    freezer_thaw(&s->freezer);
    if (!s->sandbox || sandbox_go(s->sandbox, e) == 0)
        return 0;
    stillness_begin(s, &(struct err){0});
    return -1;
}

/* Frozen processes must be thawed to die, and are not to run in between. */
bool stillness_kill(struct stillness *s, pid_t first)
{
    if (s->freezer.frozen)
        proctree_signal(first, SIGKILL);
    bool killed = kill(first, SIGKILL) == 0;
    freezer_thaw(&s->freezer);
    return killed;
}
