#include "guest/reader.h"

#include "base/mem.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <inttypes.h>

struct reader {
    struct output *output;
    uint64_t at[OUTPUT_LANES];
    uint64_t end_at_open[OUTPUT_LANES];
    bool follow;
    size_t next_lane;
};

static const uint8_t OFFSET_FIELDS[OUTPUT_LANES] = {GF_STDOUT_AT, GF_STDERR_AT};

/* With no reader left, the lanes remember where the last one was. */
static void note_slowest_reader(struct output *o)
{
    const struct stream *s;
    TAILQ_FOREACH (s, &o->readers, in_group) {
        const struct reader *r = s->state;
        for (size_t i = 0; i < OUTPUT_LANES; i++)
            if (s == TAILQ_FIRST(&o->readers) || r->at[i] < o->lanes[i].needed_from)
                o->lanes[i].needed_from = r->at[i];
    }
    output_resume(o);
}

static uint64_t unsent_len(const struct reader *r, size_t index)
{
    const struct lane *l = &r->output->lanes[index];
    uint64_t until = r->end_at_open[index];
    if (r->follow)
        until = max_u64(until, r->output->sealed ? l->exit_at : l->ring.end);
    return until - r->at[index];
}

static void step(struct stream *s)
{
    struct reader *r = s->state;
    for (size_t tried = 0; tried < OUTPUT_LANES; tried++) {
        size_t i = r->next_lane;
        r->next_lane = (i + 1) % OUTPUT_LANES;
        if (!unsent_len(r, i))
            continue;
        if (!stream_room(s))
            return;
        struct slice data = ring_peek(&r->output->lanes[i].ring, r->at[i],
                                      min_u64(unsent_len(r, i), stream_room(s)));
        stream_send(s, (uint8_t)i, data);
        r->at[i] += data.len;
        note_slowest_reader(r->output);
        stream_wake(s);
        return;
    }
    if (!r->follow || r->output->sealed)
        stream_close(s, slice_str(""));
}

static void drop(struct stream *s)
{
    const struct reader *r = s->state;
    struct output *o = r->output;
    bool has_had_all = o->sealed;
    for (size_t i = 0; i < OUTPUT_LANES; i++)
        has_had_all &= r->at[i] >= o->lanes[i].exit_at;
    if (o->lossless && !has_had_all && TAILQ_EMPTY(&o->readers))
        timer_start(&o->grace, GUEST_READER_GRACE_MS);
    note_slowest_reader(o);
}

static int check_offset(const struct ring *ring, uint64_t offset, const char *name, struct err *e)
{
    if (offset < ring->start)
        return err_set(e, &ERR_OFFSET_EXPIRED,
                       "%s offset %" PRIu64 " is no longer kept; the oldest is %" PRIu64, name,
                       offset, ring->start);
    if (offset > ring->end)
        return err_set(e, &ERR_INVALID, "%s offset %" PRIu64 " is beyond its end, %" PRIu64, name,
                       offset, ring->end);
    return 0;
}

int reader_open(struct output *o, struct stream *s, struct slice request, struct err *e)
{
    static const struct stream_ops ops = {step, drop};
    struct reader r = {.output = o, .follow = msg_get_u64(request, GF_FOLLOW, 0) != 0};
    AUTO_BUF struct buf reply = {.max = 64};
    for (size_t i = 0; i < OUTPUT_LANES; i++) {
        const struct ring *ring = &o->lanes[i].ring;
        r.at[i] = msg_get_u64(request, OFFSET_FIELDS[i],
                              msg_get_u64(request, GF_END, 0) ? ring->end : ring->start);
        r.end_at_open[i] = ring->end;
        if (check_offset(ring, r.at[i], i == GUEST_LANE_STDOUT ? "stdout" : "stderr", e) < 0)
            return -1;
        msg_put_u64(&reply, OFFSET_FIELDS[i], r.at[i]);
    }
    s->ops = &ops;
    s->state = mem_zalloc(sizeof r);
    *(struct reader *)s->state = r;
    stream_join(s, &o->readers);
    stream_reply(s, buf_slice(&reply));
    timer_stop(&o->grace);
    note_slowest_reader(o);
    return 0;
}
