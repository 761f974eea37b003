/* A server that is a command in its box, with a message on each line. */
#include "daemon/core/broker/server.h"

#include "base/mem.h"
#include "daemon/core/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { STDERR_KEPT = 360, MAX_UNSENT_MIB = 32 };

struct line {
    struct process *process;
    struct output *output;
    struct stream *input;
    struct buf unsent, partial, last_words;
};

static int open_line(struct server *s, struct err *e)
{
    struct line *line = s->line = mem_zalloc(sizeof *line);
    *line = (struct line){.unsent.max = MIB(MAX_UNSENT_MIB),
                          .partial.max = SERVER_MAX_MESSAGE,
                          .last_words.max = STDERR_KEPT + FRAME_MAX_DATA};
    AUTO_JSON json_t *request =
        json_pack("{s:O,s:b,s:b}", "argv", json_object_get(s->spec, "command"), "stdin", true,
                  "lossless", true);
    __attribute__((cleanup(command_free))) struct command command = {0};
    if (box_check_running(s->box, e) < 0 || command_parse(request, "", &command, e) < 0 ||
        !(line->process = process_start(s->box, &command, e)) ||
        !(line->output = output_open(line->process, (const uint64_t[]){0, 0}, true, &s->task, e)))
        return -1;
    line->input = process_call(line->process, GUEST_INPUT, slice_str(""), &s->task, e);
    return line->input ? 0 : -1;
}

static void flush(struct line *line)
{
    while (line->unsent.len && !line->unsent.overflowed && !line->input->closed &&
           stream_has_room(line->input)) {
        size_t len = min_u64(line->unsent.len, FRAME_MAX_DATA);
        stream_send(line->input, slice_of(line->unsent.data, len));
        buf_consume(&line->unsent, len);
    }
}

static void send_line(struct server *s, const json_t *message)
{
    struct line *line = s->line;
    json_write(&line->unsent, message);
    buf_append(&line->unsent, "\n", 1);
    flush(line);
}

static int take_output(struct server *s, struct slice bytes, struct err *e)
{
    struct line *line = s->line;
    for (bool is_whole = true; is_whole;) {
        struct slice part;
        is_whole = slice_split(&bytes, '\n', &part);
        if (!buf_append(&line->partial, part.ptr, part.len))
            return err_set(e, &ERR_SERVER, "it sent a message of more than 4 MiB");
        if (is_whole && server_hear(s, buf_slice(&line->partial), e) < 0)
            return -1;
        if (is_whole)
            buf_consume(&line->partial, line->partial.len);
    }
    return 0;
}

static int take_stderr(struct server *s, struct slice bytes, struct err *e)
{
    struct buf *kept = &((struct line *)s->line)->last_words;
    buf_append(kept, bytes.ptr, bytes.len);
    buf_consume(kept, kept->len - min_u64(kept->len, STDERR_KEPT));
    return server_count_noise(s, bytes.len, e);
}

static int step_line(struct server *s, struct err *e)
{
    struct line *line = s->line;
    flush(line);
    if (line->unsent.overflowed)
        return err_set(e, &ERR_SERVER, "it does not read its input");
    struct output_piece piece;
    enum output_status status;
    while ((status = output_next(line->output, &piece, e)) == OUTPUT_PIECE)
        if ((piece.lane == GUEST_LANE_STDOUT ? take_output : take_stderr)(s, piece.bytes, e) < 0)
            return -1;
    if (status != OUTPUT_ENDED)
        return status == OUTPUT_WAIT ? 0 : -1;
    const json_t *result = line->process->result;
    err_set(e, &ERR_SERVER, "it ended with status %" PRId64 " (%s)",
            json_integer_at(result, "exit_code"), json_text_at(result, "reason", ""));
    /* This goes to the event, and not to the agent. */
    return err_remedy(e, "%s", buf_str(&line->last_words));
}

static bool is_in_order(const struct server *s)
{
    (void)s;
    return true;
}

static void close_line(struct server *s)
{
    struct line *line = s->line;
    stream_release(&line->input);
    output_drop(&line->output);
    process_drop(&line->process);
    buf_free(&line->unsent);
    buf_free(&line->partial);
    buf_free(&line->last_words);
    free(line);
}

const struct carrier CARRIER_STDIO = {open_line, send_line, step_line, is_in_order, close_line};
