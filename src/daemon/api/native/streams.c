/* The routes that carry a command's input and output. */
#include "daemon/api/native/native.h"

#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/resident/resident.h"
#include "daemon/core/timeline/journal.h"
#include "wire/record.h"

#include <string.h>

static int read_encoding(const struct exchange *x, bool *base64, struct err *e)
{
    const char *encoding = exchange_parameter(x, "encoding");
    *base64 = encoding && strcmp(encoding, "base64") == 0;
    if (encoding && !*base64 && strcmp(encoding, "utf-8") != 0)
        return err_set(e, &ERR_INVALID, "the parameter 'encoding' must be utf-8 or base64");
    return 0;
}

static int begin_exec(struct exchange *x, struct err *e)
{
    if (command_parse(x->json, "", &x->command, e) < 0 || box_check_running(x->box, e) < 0)
        return -1;
    x->command.trace = traceparent_read(exchange_header(x, "traceparent"));
    x->process = process_start(x->box, &x->command, e);
    if (!x->process)
        return -1;
    x->kill_if_abandoned = true;
    x->output = output_open(x->process, (const uint64_t[]){0, 0}, true, &x->peer->task, e);
    if (!x->output || !x->command.has_input)
        return x->output ? 0 : -1;
    if (x->command.input.len)
        intake_note(x->box, INTAKE_INPUT);
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_u64(&fields, GF_END, true);
    x->stream = process_call(x->process, GUEST_INPUT, buf_slice(&fields), &x->peer->task, e);
    return x->stream ? 0 : -1;
}

int api_exec(struct exchange *x, struct err *e)
{
    bool base64;
    int vetted = api_vet_command(x, e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (read_encoding(x, &base64, e) < 0 || (exchange_begins(x) && begin_exec(x, e) < 0))
        return -1;
    /* A command need not read its input, so how this goes is no part of the result. */
    if (x->stream)
        stream_feed(x->stream, &x->command.input, &x->sent_eof);
    struct output_piece piece;
    enum output_status status;
    while ((status = output_next(x->output, &piece, e)) == OUTPUT_PIECE)
        capture_add(&x->captured[piece.lane], piece.bytes);
    if (status == OUTPUT_WAIT)
        return HANDLER_WAIT;
    if (status == OUTPUT_FAILED) {
        /* If the command was refused, that is the cause. */
        process_start_outcome(x->process, e);
        return -1;
    }
    json_t *result = json_copy(x->process->result);
    x->captured[0].dropped += output_missed(x->output) & (INT64_MAX / 2);
    json_add_output(result, x->captured, base64);
    return exchange_reply(x, 200, result);
}

static void write_record(struct exchange *x, struct record record)
{
    AUTO_BUF struct buf bytes = {.max = RECORD_HEADER_SIZE + RECORD_MAX_PAYLOAD};
    record_put(&bytes, record);
    exchange_write(x, buf_slice(&bytes));
}

static void write_piece(struct exchange *x, const struct output_piece *piece)
{
    bool is_stdout = piece->lane == GUEST_LANE_STDOUT;
    if (x->accepts_records)
        write_record(x, (struct record){is_stdout ? RECORD_STDOUT : RECORD_STDERR, piece->offset,
                                        piece->bytes});
    else
        exchange_write_line(x, json_pack("{s:s,s:I,s:o}", "stream", is_stdout ? "stdout" : "stderr",
                                         "offset", (json_int_t)piece->offset, "base64",
                                         json_base64(piece->bytes)));
}

static void write_ending(struct exchange *x, const struct err *failure)
{
    AUTO_JSON json_t *value = failure ? json_from_err(failure) : json_incref(x->process->result);
    if (!x->accepts_records) {
        exchange_write_line(x, failure ? json_incref(value) : json_pack("{s:O}", "result", value));
        return;
    }
    AUTO_BUF struct buf text = {.max = RECORD_MAX_PAYLOAD};
    json_write(&text, value);
    write_record(x, (struct record){failure ? RECORD_ERROR : RECORD_EXIT, 0, buf_slice(&text)});
}

static int begin_output(struct exchange *x, struct err *e)
{
    uint64_t from[2] = {OUTPUT_OLDEST, OUTPUT_OLDEST};
    bool follow = false, only_new = false;
    if ((x->caller.key && resident_check_pipes(x->process, e) < 0) ||
        exchange_number(x, "stdout", 0, INT64_MAX / 2, &from[0], e) < 0 ||
        exchange_number(x, "stderr", 0, INT64_MAX / 2, &from[1], e) < 0 ||
        exchange_flag(x, "follow", &follow, e) < 0 || exchange_flag(x, "new", &only_new, e) < 0)
        return -1;
    if (only_new && (from[0] != OUTPUT_OLDEST || from[1] != OUTPUT_OLDEST))
        return err_set(e, &ERR_INVALID, "the parameter 'new' cannot be used with an offset");
    if (only_new)
        from[0] = from[1] = OUTPUT_NEWEST;
    x->output = output_open(x->process, from, follow, &x->peer->task, e);
    return x->output ? 0 : -1;
}

int api_read_output(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && begin_output(x, e) < 0)
        return -1;
    while (exchange_has_room(x)) {
        struct output_piece piece;
        enum output_status status = output_next(x->output, &piece, e);
        if (!x->responding && (status == OUTPUT_FAILED || !output_has_begun(x->output)))
            return status == OUTPUT_FAILED ? -1 : HANDLER_WAIT;
        exchange_start_stream(x, x->accepts_records ? RECORD_MEDIA_TYPE : MEDIA_LINES);
        if (status == OUTPUT_WAIT)
            break;
        if (status == OUTPUT_PIECE) {
            write_piece(x, &piece);
            continue;
        }
        if (status != OUTPUT_PAUSED)
            write_ending(x, status == OUTPUT_FAILED ? e : NULL);
        return exchange_end_stream(x);
    }
    return HANDLER_WAIT;
}

/* However the call ends. */
static void note_input(void *exchange)
{
    struct exchange *x = exchange;
    bool close = false;
    exchange_flag(x, "close", &close, &(struct err){0});
    uint64_t offset = UINT64_MAX;
    exchange_number(x, "offset", 0, INT64_MAX, &offset, &(struct err){0});
    AUTO_BUF struct buf fields = {.max = 64};
    /* The offset keeps a retry from being written twice. What is lost has none. */
    if (offset != UINT64_MAX && !x->stream->sent.overflowed)
        msg_put_u64(&fields, GF_OFFSET, offset);
    msg_put_u64(&fields, GF_END, close && x->sent_eof);
    if (close || x->stream->sent.len || x->stream->sent.overflowed)
        journal_input(x->process, buf_slice(&fields), x->stream);
}

static int begin_stdin(struct exchange *x, struct err *e)
{
    uint64_t offset = UINT64_MAX;
    bool close = false;
    if (resident_check_pipes(x->process, e) < 0 ||
        exchange_number(x, "offset", 0, INT64_MAX, &offset, e) < 0 ||
        exchange_flag(x, "close", &close, e) < 0 || box_check_running(x->box, e) < 0)
        return -1;
    AUTO_BUF struct buf fields = {.max = 64};
    if (offset != UINT64_MAX)
        msg_put_u64(&fields, GF_OFFSET, offset);
    msg_put_u64(&fields, GF_END, close);
    x->stream = process_call(x->process, GUEST_INPUT, buf_slice(&fields), &x->peer->task, e);
    if (!x->stream)
        return -1;
    journal_tap(x->box, x->stream);
    x->work = x;
    x->release_work = note_input;
    return 0;
}

int api_write_stdin(struct exchange *x, struct err *e)
{
    uint64_t sent = 0;
    if ((exchange_begins(x) && begin_stdin(x, e) < 0) ||
        exchange_send_body(x, x->stream, &sent, e) < 0)
        return -1;
    int outcome = stream_outcome(x->stream, e);
    if (outcome <= 0)
        return outcome;
    uint64_t offset = msg_get_u64(buf_slice(&x->stream->result), GF_OFFSET, 0) & INT64_MAX;
    return exchange_reply(x, 200, json_pack("{s:I}", "offset", (json_int_t)offset));
}
