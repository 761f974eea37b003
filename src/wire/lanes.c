#include "wire/lanes.h"

#include "base/mem.h"
#include "wire/frame.h"
#include "wire/msg.h"

#include <string.h>

static void empty_lanes(struct lanes *l)
{
    lanes_free(l);
    for (size_t i = 0; i < LANE_COUNT; i++)
        l->lane[i] = (struct lane){.in.max = LANE_WINDOW, .out.max = 2 * (size_t)LANE_WINDOW};
}

void lanes_init(struct lanes *l, const uint8_t *session)
{
    *l = (struct lanes){.dials = session};
    if (session)
        memcpy(l->session, session, sizeof l->session);
    empty_lanes(l);
}

void lanes_reconnect(struct lanes *l)
{
    l->greeted = false;
    l->owes_hello = l->dials;
    /* What has not been taken comes again, so that one number says where to go on. */
    for (struct lane *lane = l->lane; lane < l->lane + LANE_COUNT; lane++) {
        lane->told = lane->received -= lane->in.len;
        buf_free(&lane->in);
        lane->sent = 0;
    }
}

static void release(struct lane *lane, size_t amount)
{
    buf_consume(&lane->out, amount);
    lane->credited += amount;
}

static bool hear_hello(struct lanes *l, struct slice hello)
{
    struct slice session = msg_get(hello, LNF_SESSION), field;
    if (session.len != sizeof l->session || msg_get_u64(hello, LNF_PROTOCOL, 0) != LANES_PROTOCOL)
        return false;
    if (memcmp(session.ptr, l->session, session.len) != 0) {
        if (l->dials)
            return false;
        memcpy(l->session, session.ptr, session.len);
        l->sessions++;
        empty_lanes(l);
    }
    for (struct lane *lane = l->lane; lane < l->lane + LANE_COUNT; lane++) {
        uint64_t taken;
        if (!msg_next(&hello, LNF_TAKEN, &field) || !slice_take_uint(&field, 8, &taken) ||
            taken < lane->credited || taken - lane->credited > lane->out.len)
            return false;
        release(lane, taken - lane->credited);
    }
    l->greeted = true;
    l->owes_hello = !l->dials;
    return true;
}

static bool hear_frame(struct lanes *l, struct frame frame)
{
    if (!l->greeted)
        return frame.type == FRAME_HELLO && hear_hello(l, frame.payload);
    if (frame.lane >= LANE_COUNT)
        return false;
    struct lane *lane = &l->lane[frame.lane];
    if (frame.type == FRAME_DATA) {
        if (lane->received + frame.payload.len - lane->told > LANE_WINDOW)
            return false;
        lane->received += frame.payload.len;
        return buf_append(&lane->in, frame.payload.ptr, frame.payload.len);
    }
    uint64_t amount;
    if (frame.type != FRAME_CREDIT || !slice_take_uint(&frame.payload, 4, &amount) ||
        amount > lane->sent)
        return false;
    release(lane, amount);
    lane->sent -= amount;
    return true;
}

bool lanes_hear(struct lanes *l, struct slice *in)
{
    struct frame frame;
    for (enum frame_status status; (status = frame_take(in, &frame)) != FRAME_MORE;)
        if (status != FRAME_OK || !hear_frame(l, frame))
            return false;
    return true;
}

static bool put_hello(const struct lanes *l, struct buf *out)
{
    AUTO_BUF struct buf hello = {.max = 256};
    msg_put(&hello, LNF_SESSION, slice_of(l->session, sizeof l->session));
    msg_put_u64(&hello, LNF_PROTOCOL, LANES_PROTOCOL);
    for (size_t i = 0; i < LANE_COUNT; i++)
        msg_put_u64(&hello, LNF_TAKEN, l->lane[i].told);
    return frame_put(out, (struct frame){.type = FRAME_HELLO, .payload = buf_slice(&hello)});
}

static size_t sendable(const struct lane *lane)
{
    return min_u64(min_u64(lane->out.len, LANE_WINDOW) - lane->sent, FRAME_MAX_DATA);
}

static void put_credit(struct lane *lane, uint8_t number, struct buf *out, size_t least)
{
    size_t amount = lane->received - lane->in.len - lane->told;
    const uint8_t bytes[] = {0, (uint8_t)(amount >> 16), (uint8_t)(amount >> 8), (uint8_t)amount};
    _Static_assert(LANE_WINDOW < 1 << 24, "a credit fits in three bytes");
    if (amount >= least &&
        frame_put(out, (struct frame){FRAME_CREDIT, number, 0, slice_of(bytes, sizeof bytes)}))
        lane->told += amount;
}

void lanes_speak(struct lanes *l, struct buf *out, bool insist)
{
    if (l->owes_hello && put_hello(l, out))
        l->owes_hello = false;
    if (l->owes_hello || !l->greeted)
        return;
    bool has_data = false;
    for (size_t i = 0; i < LANE_COUNT; i++)
        has_data |= sendable(&l->lane[i]) > 0;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct lane *lane = &l->lane[i];
        put_credit(lane, (uint8_t)i, out, insist ? 0 : has_data ? 1 : LANE_WINDOW / 4);
        size_t len = sendable(lane);
        if (len && frame_put(out, (struct frame){FRAME_DATA, (uint8_t)i, 0,
                                                 slice_of(lane->out.data + lane->sent, len)}))
            lane->sent += len;
    }
}

void lanes_trim(struct lanes *l)
{
    for (struct lane *lane = l->lane; lane < l->lane + LANE_COUNT; lane++) {
        if (!lane->in.len)
            buf_free(&lane->in);
        if (!lane->out.len)
            buf_free(&lane->out);
    }
}

void lanes_free(struct lanes *l)
{
    for (struct lane *lane = l->lane; lane < l->lane + LANE_COUNT; lane++) {
        buf_free(&lane->in);
        buf_free(&lane->out);
    }
}
