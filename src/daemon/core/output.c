#include "daemon/core/output.h"

#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/result.h"
#include "daemon/store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t OFFSET_TAGS[] = {GF_STDOUT_AT, GF_STDERR_AT};

struct output {
    struct process *process;
    struct listener process_changed, box_changed;
    struct stream *stream; /* NULL once the guest has no more to give */
    bool gives_result, begun, peeked;
    bool needs_saved;
    uint64_t at[2], missed;
    struct buf saved[2]; /* what is left to give, from `at` on */
};

struct output *output_open(struct process *p, const uint64_t from[2], bool follow,
                           struct task *owner, struct err *e)
{
    struct stream *stream = NULL;
    /* One who follows is content to wait. */
    if (!follow && p->box->pause == PAUSE_REQUEST && !p->box->reason &&
        box_check_running(p->box, e) < 0)
        return NULL;
    if (p->run == p->box->runs && p->box->phase < BOX_SAVING_OUTPUT &&
        channel_state(p->box->channel) < CHANNEL_CLOSED) {
        AUTO_BUF struct buf fields = {.max = 64};
        for (int lane = 0; lane < 2; lane++)
            if (from[lane] < OUTPUT_NEWEST)
                msg_put_u64(&fields, OFFSET_TAGS[lane], from[lane]);
        msg_put_u64(&fields, GF_END, from[0] == OUTPUT_NEWEST);
        msg_put_u64(&fields, GF_FOLLOW, follow);
        stream = process_call(p, GUEST_OUTPUT, buf_slice(&fields), owner, e);
        if (!stream)
            return NULL;
    }
    struct output *o = mem_zalloc(sizeof *o);
    *o = (struct output){
        .process = process_reference(p),
        .stream = stream,
        .gives_result = follow || p->result,
        .needs_saved = !stream,
        .at = {from[0], from[1]},
        .saved = {{.max = GUEST_KEPT_OUTPUT}, {.max = GUEST_KEPT_OUTPUT}},
    };
    bell_listen(&p->changed, &o->process_changed, owner);
    bell_listen(&p->box->changed, &o->box_changed, owner);
    return o;
}

static enum output_status give(struct output *o, int lane, struct slice bytes,
                               struct output_piece *piece)
{
    *piece = (struct output_piece){(enum guest_lane)lane, o->at[lane], bytes};
    o->at[lane] += bytes.len;
    return OUTPUT_PIECE;
}

/* OUTPUT_PAUSED when the guest has given all that it will. */
static enum output_status next_from_guest(struct output *o, struct output_piece *piece,
                                          struct err *e)
{
    if (o->peeked)
        stream_pop(o->stream);
    for (int lane = 0; lane < 2 && !o->begun && o->stream->replied; lane++)
        if (o->at[lane] >= OUTPUT_NEWEST)
            o->at[lane] = msg_get_u64(buf_slice(&o->stream->reply), OFFSET_TAGS[lane], 0) << 2 >> 2;
    o->begun = o->stream->replied;
    struct frame data;
    o->peeked = stream_peek(o->stream, &data);
    if (o->peeked && (!o->begun || data.lane > GUEST_LANE_STDERR))
        return err_set(e, &ERR_GUEST, "the guest sent output out of turn");
    if (o->peeked)
        return give(o, data.lane, data.payload, piece);
    int outcome = stream_outcome(o->stream, e);
    const struct box *box = o->process->box;
    bool given_up = o->process->result &&
                    strcmp(json_text_at(o->process->result, "source", ""), SOURCE_HOST) == 0 &&
                    channel_has_stream(box->channel, box->unanswered_stream);
    if (outcome == 0 && !given_up)
        return OUTPUT_WAIT;
    o->needs_saved = o->stream->lost;
    /* A command that the guest never heard of has a result and no output. */
    bool unheard_of = outcome < 0 && e->kind == &ERR_NO_PROCESS && !o->process->pid;
    stream_release(&o->stream);
    return outcome < 0 && !o->needs_saved && !unheard_of ? OUTPUT_FAILED : OUTPUT_PAUSED;
}

static int load_saved_lane(struct output *o, int lane, struct err *e)
{
    const struct process *p = o->process;
    uint64_t start = 0, *at = &o->at[lane];
    if (*at == OUTPUT_NEWEST)
        return 0;
    if (p->id != BOX_MAIN_PROCESS || !store_get_output(p->box->id, lane, &start, &o->saved[lane])) {
        uint64_t missed =
            p->output_end[lane] - min_u64(*at == OUTPUT_OLDEST ? 0 : *at, p->output_end[lane]);
        o->missed += missed;
        /* A reader who was under way is told by the result itself that the box cut it short. */
        if (!missed || (*at != OUTPUT_OLDEST && result_is_box_end(p->result)))
            return 0;
        if (p->box->reason)
            return err_set(e, &ERR_BOX_ENDED, "the output of process %u went with box %s", p->id,
                           p->box->id);
        err_set(e, &ERR_BOX_ENDED, "the output of process %u went when box %s was started again",
                p->id, p->box->id);
        return err_remedy(e, "Write what must outlast a restart to a file.");
    }
    if (*at == OUTPUT_OLDEST)
        *at = start;
    if (*at < start)
        return err_set(e, &ERR_OFFSET_EXPIRED,
                       "offset %" PRIu64 " is no longer kept; the oldest is %" PRIu64, *at, start);
    if (*at - start > o->saved[lane].len)
        return err_set(e, &ERR_INVALID, "offset %" PRIu64 " is past the end of the output", *at);
    buf_consume(&o->saved[lane], *at - start);
    return 0;
}

enum output_status output_next(struct output *o, struct output_piece *piece, struct err *e)
{
    enum output_status status = o->stream ? next_from_guest(o, piece, e) : OUTPUT_PAUSED;
    if (status != OUTPUT_PAUSED)
        return status;
    if (process_start_outcome(o->process, e) < 0)
        return OUTPUT_FAILED;
    if (o->needs_saved) {
        if (o->process->run == o->process->box->runs && o->process->box->phase < BOX_DESTROYING)
            return OUTPUT_WAIT;
        if (load_saved_lane(o, 0, e) < 0 || load_saved_lane(o, 1, e) < 0)
            return OUTPUT_FAILED;
        o->needs_saved = false;
        o->gives_result = true;
    }
    o->begun = true;
    for (int lane = 0; lane < 2; lane++) {
        struct slice bytes = buf_slice(&o->saved[lane]);
        bytes.len = min_u64(bytes.len, FRAME_MAX_DATA);
        buf_consume(&o->saved[lane], bytes.len);
        if (bytes.len)
            return give(o, lane, bytes, piece);
    }
    return !o->gives_result ? OUTPUT_PAUSED : o->process->result ? OUTPUT_ENDED : OUTPUT_WAIT;
}

bool output_has_begun(const struct output *o)
{
    return o->begun;
}

uint64_t output_missed(const struct output *o)
{
    return o->missed;
}

void output_drop(struct output **pointer)
{
    struct output *o = *pointer;
    *pointer = NULL;
    if (!o)
        return;
    stream_release(&o->stream);
    listener_drop(&o->process_changed);
    listener_drop(&o->box_changed);
    process_drop(&o->process);
    buf_free(&o->saved[0]);
    buf_free(&o->saved[1]);
    free(o);
}
