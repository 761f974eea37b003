#include "warden/requests.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "warden/driver.h"
#include "warden/line.h"
#include "wire/launcher.h"
#include "wire/msg.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <time.h>

enum { START_S = 30, SETTLE_S = 10, SAMPLE_S = 1, KILL_S = 5, EMULATION_FACTOR = 4 };

static enum { UNSTARTED, RUNNING, STILL, SAVED, LEFT } state;
static struct err unsaveable; /* without a kind if nothing is against it */
static struct buf last_sample = {.max = LINE_MAX_ANSWER};

static int64_t patience(const struct sandbox *s, struct slice request, int seconds)
{
    int64_t usual = SECONDS(seconds) * (s->emulated ? EMULATION_FACTOR : 1);
    return (int64_t)min_u64(msg_get_u64(request, WF_PATIENCE, (uint64_t)usual), HOURS(1));
}

static int empty_saved(struct err *e)
{
    AUTO_DIR DIR *listing = dir_list(WARDEN_SAVED_FD);
    if (!listing)
        return err_sys(e, "list the box's saved memory");
    for (const char *name; (name = dir_next(listing));)
        if (dir_remove_tree(WARDEN_SAVED_FD, name) < 0)
            return err_sys(e, "remove the box's saved memory");
    return 0;
}

static int bring_up(struct sandbox *s, int memory_fd, struct slice request, struct err *e)
{
    if (line_open(s, e) == 0 && s->driver->start(s, memory_fd, e) == 0 &&
        line_ask(s, STEWARD_PING, slice_str(""), patience(s, request, START_S), NULL, e) == 0)
        return 0;
    sandbox_end(s);
    return -1;
}

static int start(struct sandbox *s, struct slice request, struct err *e)
{
    static const struct driver *const drivers[] = {
        [WALLS_GVISOR] = &driver_gvisor,
        [WALLS_MICROVM] = &driver_qemu,
    };
    uint64_t walls = msg_get_u64(request, WF_WALLS, 0);
    s->driver = walls < ARRAY_LEN(drivers) ? drivers[walls] : NULL;
    if (!s->driver || !msg_get_str(request, WF_PROGRAM, s->program, sizeof s->program))
        return err_set(e, &ERR_INTERNAL, "the warden was asked for a sandbox that it cannot run");
    msg_get_str(request, WF_VERSION, s->version, sizeof s->version);
    s->memory = msg_get_u64(request, WF_MEMORY, 0);
    s->cpus = msg_get_u64(request, WF_CPUS, 1);
    s->emulated = msg_get_u64(request, WF_EMULATED, 0);
    s->durable = msg_get_u64(request, WF_DURABLE, 0);
    s->live.max = WARDEN_MAX_MESSAGE;
    for (struct slice rest = request, target; msg_next(&rest, WF_LIVE, &target);)
        msg_put(&s->live, WF_LIVE, target);
    bool resumes = msg_get_u64(request, WF_RESUMES, 0);
    AUTO_FD int memory_fd = resumes ? dir_open(AT_FDCWD, JAIL_ORIGIN) : -1;
    if (resumes && memory_fd < 0)
        return err_sys(e, "open the snapshot's memory");
    if (bring_up(s, memory_fd, request, e) < 0)
        return -1;
    state = RUNNING;
    return 0;
}

static int wake(struct sandbox *s, struct slice request, struct err *e)
{
    AUTO_BUF struct buf m = {.max = WARDEN_MAX_MESSAGE + 256};
    uint8_t entropy[64];
    struct timespec now;
    random_bytes(entropy, sizeof entropy);
    clock_gettime(CLOCK_REALTIME, &now);
    msg_put(&m, STF_ENTROPY, slice_of(entropy, sizeof entropy));
    msg_put_u64(&m, STF_TIME, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
    struct slice rest = msg_get(request, WF_FOR_STEWARD);
    buf_append(&m, rest.ptr, rest.len);
    struct slice usage;
    if (line_ask(s, STEWARD_WAKE, buf_slice(&m), patience(s, request, START_S), &usage, e) < 0)
        return -1;
    if (!last_sample.len)
        buf_append(&last_sample, usage.ptr, usage.len);
    return 0;
}

static int still(struct sandbox *s, struct slice request, struct err *e)
{
    if (state != RUNNING)
        return 0;
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, STF_FOR_SAVING, 1);
    if (s->driver->put_weaknesses)
        s->driver->put_weaknesses(s, &m);
    struct slice answer;
    int answered =
        line_exchange(s, STEWARD_SETTLE, buf_slice(&m), patience(s, request, SETTLE_S), &answer, e);
    if (answered < 0)
        return -1;
    unsaveable = !answered && s->driver->fragile ? *e : (struct err){0};
    if (answered)
        msg_get_err(answer, &unsaveable);
    if (s->driver->still(s, e) < 0) {
        struct err ignored;
        if (s->pid)
            wake(s, slice_str(""), &ignored);
        return -1;
    }
    state = STILL;
    return 0;
}

static int save(struct sandbox *s, bool leave, struct buf *answer, struct err *e)
{
    if (state == RUNNING)
        return err_set(e, &ERR_INTERNAL, "the warden was asked to save a running sandbox");
    if (state == STILL && unsaveable.kind) {
        *e = unsaveable;
        return -1;
    }
    /* The keeper may have moved an earlier save away, so make it again while that is possible. */
    if (state != LEFT) {
        struct err ignored;
        if (empty_saved(e) < 0 || s->driver->save(s, leave, e) < 0) {
            empty_saved(&ignored);
            return -1;
        }
        if (leave && s->pid)
            sandbox_end(s);
        state = s->pid ? SAVED : LEFT;
    }
    if (state == LEFT)
        msg_put_u64(answer, WF_LEAVE, 1);
    return 0;
}

static int go(struct sandbox *s, struct slice request, struct err *e)
{
    bool was_saved = state == SAVED || state == LEFT;
    if (state == LEFT ? bring_up(s, WARDEN_SAVED_FD, request, e) < 0
                      : state != RUNNING && s->driver->go(s, e) < 0)
        return -1;
    state = RUNNING;
    int status = wake(s, request, e);
    struct err ignored; /* the next save tries again, and says why not */
    if (was_saved)
        empty_saved(&ignored);
    return status;
}

static int sample(struct sandbox *s, struct slice request, struct buf *answer, struct err *e)
{
    bool may_sleep = msg_get_u64(request, WF_IF_BUSY, 0) && last_sample.len &&
                     s->driver->has_slept && s->driver->has_slept(s);
    if (state == RUNNING && !may_sleep) {
        struct slice got;
        int answered = line_exchange(s, STEWARD_SAMPLE, slice_str(""),
                                     patience(s, request, SAMPLE_S), &got, e);
        if (answered < 0)
            return -1;
        if (answered && !msg_has(got, MSG_ERROR_CODE)) {
            buf_consume(&last_sample, last_sample.len);
            buf_append(&last_sample, got.ptr, got.len);
        }
    }
    AUTO_BUF struct buf usage = {.max = 2 * (size_t)LINE_MAX_ANSWER};
    if (state == LEFT)
        msg_put_u64(&usage, LF_USED_MEMORY, 0);
    if (s->driver->measure)
        s->driver->measure(s, &usage);
    buf_append(&usage, last_sample.data, last_sample.len);
    msg_put(answer, WF_FROM_STEWARD, buf_slice(&usage));
    return 0;
}

static int pass_on(struct sandbox *s, enum steward_op op, struct slice request, int seconds,
                   struct buf *answer, struct err *e)
{
    if (state != RUNNING)
        return err_set(e, &ERR_CONFLICT, "the box is paused");
    struct slice got;
    if (line_ask(s, op, msg_get(request, WF_FOR_STEWARD), patience(s, request, seconds), &got, e) <
        0)
        return -1;
    msg_put(answer, WF_FROM_STEWARD, got);
    return 0;
}

int requests_serve(struct sandbox *s, struct slice request, struct buf *answer, struct err *e)
{
    uint64_t op = msg_get_u64(request, WF_OP, 0);
    if ((op == WARDEN_START) != (state == UNSTARTED))
        return err_set(e, &ERR_INTERNAL, "the warden's requests are out of order");
    switch (op) {
    case WARDEN_START:
        return start(s, request, e);
    case WARDEN_SET_UP:
        return pass_on(s, STEWARD_SET_UP, request, START_S, answer, e);
    case WARDEN_STILL:
        return still(s, request, e);
    case WARDEN_SAVE:
        return save(s, msg_get_u64(request, WF_LEAVE, 0), answer, e);
    case WARDEN_GO:
        return go(s, request, e);
    case WARDEN_SAMPLE:
        return sample(s, request, answer, e);
    case WARDEN_KILL_TREE:
        return pass_on(s, STEWARD_KILL_TREE, request, KILL_S, answer, e);
    case WARDEN_BLOCK_WRITES:
        return pass_on(s, STEWARD_BLOCK_WRITES, request, KILL_S, answer, e);
    default:
        return err_set(e, &ERR_INTERNAL, "the warden does not know this request");
    }
}

bool requests_let_it_run(void)
{
    return state == RUNNING;
}

bool requests_have_lost(const struct sandbox *s)
{
    return !s->pid && state != UNSTARTED && state != LEFT;
}
