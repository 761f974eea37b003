#include "daemon/api/daytona/transcript.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/daytona/errand.h"

#include <inttypes.h>
#include <stdlib.h>

#define GAP "[hutch: %" PRIu64 " bytes left out]\n"

enum { HALF = 2 * 1024 * 1024, ROOM_FOR_GAP = 64 };

struct excerpt {
    struct buf head, tail;
    uint64_t dropped;
};

struct transcript {
    struct call *start, *output;
    bool is_bound;
    uint64_t offsets[2]; /* of what should come next */
    struct excerpt parts[TRANSCRIPT_BOTH + 1];
};

static void transcript_free(void *work)
{
    struct transcript *t = work;
    call_drop(&t->start);
    call_drop(&t->output);
    for (size_t i = 0; i < ARRAY_LEN(t->parts); i++) {
        buf_free(&t->parts[i].head);
        buf_free(&t->parts[i].tail);
    }
    free(t);
}

static struct transcript *transcript_new(struct exchange *x)
{
    struct transcript *t = exchange_begin_work(x, sizeof *t, transcript_free);
    for (size_t i = 0; i < ARRAY_LEN(t->parts); i++)
        t->parts[i] = (struct excerpt){.head.max = HALF, .tail.max = 2 * (size_t)HALF};
    return t;
}

struct call *transcript_open(struct exchange *x, bool follow)
{
    return call_begin(x, (struct call_request){"GET", NATIVE_PROCESS "/output", .id = x->box->id,
                                               .process = x->process->id,
                                               .query = json_pack("{s:b}", "follow", follow)});
}

enum output_status transcript_next(struct call *call, struct transcript_piece *piece, struct err *e)
{
    int outcome = call_step(call, e);
    AUTO_JSON json_t *line = call_take_line(call);
    if (!line)
        return outcome < 0 ? OUTPUT_FAILED : outcome > 0 ? OUTPUT_ENDED : OUTPUT_WAIT;
    if (json_object_get(line, "error"))
        return json_to_err(line, e);
    if (json_object_get(line, "result"))
        return OUTPUT_ENDED;
    bool is_stdout = slice_equals(slice_str(json_text_at(line, "stream", "")), "stdout");
    *piece = (struct transcript_piece){is_stdout ? TRANSCRIPT_STDOUT : TRANSCRIPT_STDERR,
                                       (uint64_t)json_integer_at(line, "offset"),
                                       .bytes.max = 2 * (size_t)FRAME_MAX_DATA};
    text_base64_decode(&piece->bytes, slice_str(json_text_at(line, "base64", "")));
    return OUTPUT_PIECE;
}

void transcript_run(struct exchange *x, json_t *command, bool bound)
{
    /* So that nothing is dropped before the reading begins. */
    json_object_set_new(command, "lossless", json_true());
    struct transcript *t = transcript_new(x);
    t->start = call_begin(
        x, (struct call_request){"POST", NATIVE_BOX "/processes", x->box->id, .body = command});
    t->is_bound = bound;
}

void transcript_read(struct exchange *x)
{
    transcript_new(x)->output = transcript_open(x, false);
}

static int await_start(struct exchange *x, struct transcript *t, struct err *e)
{
    /* The process is known before its start is answered, since the client may leave meanwhile. */
    uint32_t earlier = x->box->last_process;
    int outcome = call_step(t->start, e);
    if (outcome >= 0 && x->box->last_process != earlier) {
        x->process = process_find(x->box, x->box->last_process, e);
        x->kill_if_abandoned = x->process && t->is_bound;
        if (!x->process)
            return -1;
    }
    if (outcome > 0) {
        call_drop(&t->start);
        t->output = transcript_open(x, true);
    }
    return outcome;
}

static void excerpt_add(struct excerpt *to, struct slice bytes)
{
    struct slice first;
    slice_take(&bytes, min_u64(bytes.len, HALF - to->head.len), &first);
    buf_append(&to->head, first.ptr, first.len);
    buf_append(&to->tail, bytes.ptr, bytes.len);
    size_t excess = to->tail.len - min_u64(to->tail.len, HALF);
    buf_consume(&to->tail, excess);
    to->dropped += excess;
}

static void add_text(struct transcript *t, enum transcript_part part, struct slice bytes)
{
    excerpt_add(&t->parts[part], bytes);
    excerpt_add(&t->parts[TRANSCRIPT_BOTH], bytes);
}

static void add_piece(struct transcript *t, const struct transcript_piece *piece)
{
    uint64_t *expected = &t->offsets[piece->part];
    if (piece->offset > *expected) {
        AUTO_FREE char *gap = mem_format(GAP, piece->offset - *expected);
        add_text(t, piece->part, slice_str(gap));
    }
    add_text(t, piece->part, buf_slice(&piece->bytes));
    *expected = piece->offset + piece->bytes.len;
}

int transcript_step(struct exchange *x, struct err *e)
{
    struct transcript *t = x->work;
    int started = t->start ? await_start(x, t, e) : 1;
    if (started <= 0)
        return started;
    struct transcript_piece piece = {0};
    enum output_status status;
    while ((status = transcript_next(t->output, &piece, e)) == OUTPUT_PIECE) {
        add_piece(t, &piece);
        buf_free(&piece.bytes);
    }
    if (status != OUTPUT_ENDED)
        return status == OUTPUT_WAIT ? 0 : -1;
    /* An exit code would pass for the command's own. */
    return x->box->reason ? box_check_alive(x->box, e) : 1;
}

json_t *transcript_text(const struct exchange *x, enum transcript_part part)
{
    const struct excerpt *from = &((const struct transcript *)x->work)->parts[part];
    AUTO_BUF struct buf text = {.max = 2 * (size_t)HALF + ROOM_FOR_GAP};
    buf_append(&text, from->head.data, from->head.len);
    if (from->dropped)
        buf_printf(&text, "\n" GAP, from->dropped);
    buf_append(&text, from->tail.data, from->tail.len);
    return json_lossy(buf_slice(&text));
}
