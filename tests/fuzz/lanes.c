/* Whatever a peer says, the lanes stay within their windows; and between two honest ends, bytes
 * arrive once and in order wherever the connections are cut. */
#include "fuzz.h"

#include "wire/frame.h"
#include "wire/lanes.h"

static const uint8_t SESSION[LANES_SESSION_SIZE] = "0123456789abcdef";

static void hear_anything(struct slice input, bool dials)
{
    struct lanes l;
    AUTO_BUF struct buf said = {.max = KIB(4)};
    lanes_init(&l, dials ? SESSION : NULL);
    lanes_reconnect(&l);
    struct slice arrived = slice_of(input.ptr, 0), part;
    for (size_t piece = fuzz_piece_size(input); input.len;) {
        slice_take(&input, min_u64(input.len, piece), &part);
        arrived.len += part.len;
        if (!lanes_hear(&l, &arrived))
            break;
        for (struct lane *lane = l.lane; lane < l.lane + LANE_COUNT; lane++) {
            assert(lane->sent <= lane->out.len && lane->received - lane->told <= LANE_WINDOW);
            buf_consume(&lane->in, lane->in.len / 2);
            buf_append(&lane->out, part.ptr, part.len);
        }
        lanes_speak(&l, &said, false);
        buf_consume(&said, said.len);
    }
    lanes_free(&l);
}

struct end {
    struct lanes lanes;
    struct buf wire; /* on its way to the other */
    uint8_t next_out[LANE_COUNT], next_in[LANE_COUNT];
};

static void deliver(struct end *from, struct end *to, size_t most)
{
    struct slice all = slice_of(from->wire.data, min_u64(from->wire.len, most)), rest = all;
    assert(lanes_hear(&to->lanes, &rest));
    buf_consume(&from->wire, all.len - rest.len);
}

static void take(struct end *e, size_t lane, size_t most)
{
    struct buf *in = &e->lanes.lane[lane].in;
    for (; most && in->len; most--, buf_consume(in, 1))
        assert(in->data[0] == e->next_in[lane]++);
}

static void cut(struct end ends[2])
{
    for (size_t i = 0; i < 2; i++) {
        buf_free(&ends[i].wire);
        lanes_reconnect(&ends[i].lanes);
    }
}

/* Each byte of the script is a side, a deed and an amount. */
static void converse(struct slice script)
{
    struct end ends[2] = {{.wire.max = MIB(1)}, {.wire.max = MIB(1)}};
    lanes_init(&ends[0].lanes, SESSION);
    lanes_init(&ends[1].lanes, NULL);
    cut(ends);
    for (size_t i = 0; i < min_u64(script.len, 256); i++) {
        struct end *e = &ends[script.ptr[i] & 1], *other = &ends[~script.ptr[i] & 1];
        size_t deed = script.ptr[i] >> 1 & 7, amount = script.ptr[i] >> 4, lane = i % LANE_COUNT;
        if (deed < 2 && (e->lanes.dials || e->lanes.sessions))
            while (amount--)
                buf_append_uint(&e->lanes.lane[lane].out, 1, e->next_out[lane]++);
        else if (deed < 4)
            lanes_speak(&e->lanes, &e->wire, amount & 1);
        else if (deed < 6)
            deliver(e, other, amount * 16);
        else if (deed == 6)
            take(e, lane, amount);
        else if (amount > 11)
            cut(ends);
    }
    for (size_t i = 0; i < 6; i++) {
        lanes_speak(&ends[i % 2].lanes, &ends[i % 2].wire, true);
        deliver(&ends[i % 2], &ends[1 - i % 2], SIZE_MAX);
    }
    for (size_t i = 0; i < 2; i++) {
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            take(&ends[i], lane, SIZE_MAX);
            assert(ends[i].next_in[lane] == ends[1 - i].next_out[lane]);
        }
        buf_free(&ends[i].wire);
        lanes_free(&ends[i].lanes);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    hear_anything(slice_of(data, size), true);
    hear_anything(slice_of(data, size), false);
    converse(slice_of(data, size));
    return 0;
}
