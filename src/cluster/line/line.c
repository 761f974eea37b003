#include "cluster/line/parts.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "cluster/line/spec.h"
#include "wire/msg.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)LINE_MAX_PROBES <= (int)POD_MAX_PROBES, "a pod has a slot for each probe");

static void set_state(struct line *line, enum line_state state)
{
    if (line->state == state)
        return;
    line->state = state;
    line->state_since = clock_steady_ms();
    task_wake(line->owner);
}

uint32_t line_ask(struct line *line, enum pod_op op, const struct buf *fields)
{
    line->last_stream = line->last_stream % UINT32_MAX + 1;
    if (line->state != LINE_ENDED)
        duct_put(&line->duct, (struct frame){FRAME_OPEN, (uint8_t)op, line->last_stream,
                                             fields ? buf_slice(fields) : slice_str("")});
    task_wake(&line->task);
    return line->last_stream;
}

static void make_printable(char *text, size_t size)
{
    AUTO_BUF struct buf escaped = {.max = 4 * size};
    text_escape(&escaped, slice_str(text));
    /* Whole characters only. */
    while (escaped.len >= size || !text_is_utf8(buf_slice(&escaped)))
        escaped.len--;
    snprintf(text, size, "%s", buf_str(&escaped));
}

/* The core acts on some kinds, such as a budget's, which a pod must not be able to claim. */
int line_get_error(struct slice message, struct err *e)
{
    static const struct err_kind *const kinds[] = {&ERR_DISK_FULL,   &ERR_TOO_LARGE, &ERR_DENIED,
                                                   &ERR_BAD_ARCHIVE, &ERR_NO_BOX,    &ERR_CONFLICT,
                                                   &ERR_UNSUPPORTED};
    if (msg_get_err(message, e) == 0)
        return 0;
    const struct err_kind *claimed = e->kind;
    e->kind = &ERR_INTERNAL;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (claimed == kinds[i])
            e->kind = claimed;
    make_printable(e->cause, sizeof e->cause);
    make_printable(e->remedy, sizeof e->remedy);
    return -1;
}

void tether_hold(struct tether *t, int fd, struct task *task)
{
    t->fd = fd;
    fd_set_nonblocking(fd);
    watch_init(&t->readable, fd, EV_READ, task);
    watch_enable(&t->readable, true);
}

int tether_release(struct tether *t)
{
    watch_drop(&t->readable);
    return fd_take(&t->fd);
}

static void end(struct line *line, const struct err *why)
{
    if (line->state == LINE_ENDED)
        return;
    if (why)
        line->trouble = *why;
    else
        err_set(&line->trouble, &ERR_BOX_ENDED, "the box's pod has ended");
    line_ask(line, POD_END, NULL);
    duct_send(&line->duct, &(struct err){0});
    set_state(line, LINE_ENDED);
    errands_end(line);
    keeper_end(line, why);
    dialler_drop(&line->dialler);
    duct_close(&line->duct);
}

void line_lose(struct line *line, const struct err *why)
{
    end(line, why);
}

void line_expire(struct line *line)
{
    end(line, NULL);
}

static void lose_to_fault(struct line *line, const char *fault)
{
    struct err why;
    err_set(&why, &ERR_GUEST, "the box's pod %s", fault);
    end(line, &why);
}

static void hear_probe(struct line *line, const struct frame *frame)
{
    static const enum line_reach reaches[] = {
        [0] = REACH_FAILED,
        [POD_CONNECTED] = REACH_CONNECTED,
        [POD_REFUSED] = REACH_REFUSED,
        [POD_UNREACHABLE] = REACH_UNREACHABLE,
        [POD_TIMED_OUT] = REACH_TIMED_OUT,
    };
    for (struct line_probe *p = line->probes; p < line->probes + LINE_MAX_PROBES; p++) {
        if (!p->stream || p->stream != frame->stream || frame->type != FRAME_CLOSE)
            continue;
        uint64_t reach = msg_get_u64(frame->payload, PF_REACH, 0);
        *p = (struct line_probe){0, reaches[reach < ARRAY_LEN(reaches) ? reach : 0]};
        task_wake(line->owner);
    }
}

static void hear_frames(struct line *line)
{
    struct frame frame;
    for (int heard; line->state != LINE_ENDED && (heard = duct_next(&line->duct, &frame));) {
        if (heard < 0) {
            lose_to_fault(line, "sent garbage");
            return;
        }
        hear_probe(line, &frame);
        errands_hear(line, &frame);
        keeper_hear(line, &frame);
        if (line->state != LINE_ENDED && frame.type == FRAME_CLOSE && frame.stream == 0) {
            struct err why;
            end(line, line_get_error(frame.payload, &why) < 0 ? &why : NULL);
        }
    }
}

static void note_break(struct line *line, const struct err *why)
{
    if (why->kind == &ERR_GUEST) {
        lose_to_fault(line, "broke the rules of its line");
        return;
    }
    line->trouble = *why;
    bool had_lasted = line->state == LINE_UP && clock_steady_ms() - line->state_since > SECONDS(1);
    dialler_retry(&line->dialler, had_lasted);
    set_state(line, LINE_DIALLING);
}

static void line_step(void *context)
{
    struct line *line = context;
    struct err e;
    if (line->state == LINE_ENDED)
        return;
    struct tls *connection = line->duct.tls ? NULL : dialler_step(&line->dialler, &line->trouble);
    if (connection)
        duct_attach(&line->duct, &connection);
    if (duct_receive(&line->duct, &e) < 0)
        note_break(line, &e);
    if (duct_is_up(&line->duct))
        set_state(line, LINE_UP);
    hear_frames(line);
    /* As unsigned numbers, -1 is the latest time. */
    uint64_t due = line->state == LINE_ENDED ? UINT64_MAX : (uint64_t)keeper_step(line);
    if (line->state == LINE_ENDED)
        return;
    task_wake_in(&line->task, (int64_t)min_u64(due, (uint64_t)errands_step(line)));
    if (line->duct.lanes.lane[LANE_REQUESTS].out.overflowed)
        lose_to_fault(line, "takes no requests");
    else if (duct_send(&line->duct, &e) < 0)
        note_break(line, &e);
}

struct line *line_open(const json_t *pod, struct task *owner, struct err *e)
{
    AUTO_FREE struct line *made = mem_zalloc(sizeof *made);
    struct tls_key key;
    const char *address = spec_find_address(pod);
    if (!address || !spec_find_key(pod, &key) || !spec_find_disk_limit(pod, &made->disk_limit)) {
        err_set(e, &ERR_CLUSTER, "the pod lacks an address, a key or our command");
        err_remedy(e, "Let no admission webhook change hutch's pods.");
        return NULL;
    }
    if (dialler_init(&made->dialler, address, &key, &made->task, e) < 0)
        return NULL;
    struct line *line = made;
    made = NULL;
    line->owner = owner;
    line->state_since = clock_steady_ms();
    err_set(&line->trouble, &ERR_IO, "there has been no answer yet");
    task_init(&line->task, line_step, line);
    duct_init(&line->duct, true, &line->task);
    keeper_init(&line->keeper);
    line->keeper.disk_in_memory = spec_has_disk_in_memory(pod);
    TAILQ_INIT(&line->errands);
    task_wake(&line->task);
    return line;
}

enum line_state line_state(const struct line *line)
{
    return line->state;
}

const struct err *line_trouble(const struct line *line)
{
    return &line->trouble;
}

int64_t line_down_for(const struct line *line)
{
    return line->state == LINE_UP ? 0 : clock_steady_ms() - line->state_since;
}

const char *line_own_address(const struct line *line)
{
    return line->dialler.own_address.text;
}

void line_close(struct line *line)
{
    if (!line)
        return;
    end(line, NULL);
    task_drop(&line->task);
    free(line);
}

void line_probe(struct line *line, unsigned slot, const char *address, uint16_t port,
                int64_t patience_ms)
{
    assert(slot < LINE_MAX_PROBES);
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, PF_SLOT, slot);
    msg_put_str(&m, PF_ADDRESS, address);
    msg_put_u64(&m, PF_PORT, port);
    msg_put_u64(&m, PF_PATIENCE, (uint64_t)patience_ms);
    line->probes[slot] = (struct line_probe){line_ask(line, POD_PROBE, &m), REACH_PENDING};
}

enum line_reach line_probe_outcome(const struct line *line, unsigned slot)
{
    return line->probes[slot].reach;
}
