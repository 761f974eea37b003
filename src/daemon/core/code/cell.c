#include "daemon/core/code/code.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/code/reading.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SUMMARY = 4096 };

/* From an interrupt until the kernel is killed for ignoring it. */
static const int64_t INTERRUPT_PATIENCE = SECONDS(5);

struct cell {
    TAILQ_ENTRY(cell) link;
    struct context *context; /* NULL once it is over */
    struct task *owner;      /* NULL once released */
    struct buf request;
    json_t *summary;
    int64_t timeout, started_at, kill_at; /* the last two on the steady clock */
    struct stream *input, *signal;
    struct output *output;
    struct reading reading;
    bool sent_eof, found_state_lost, is_killed;
    const char *stop; /* the `reason`, once it is to be interrupted */
    struct err failure;
};

static void cell_free(struct cell *cell)
{
    buf_free(&cell->request);
    json_decref(cell->summary);
    reading_free(&cell->reading);
    free(cell);
}

static void put_field(struct fields *f, const char *key, const char *lead, const json_t *value,
                      struct buf *out)
{
    AUTO_BUF struct buf text = {.max = out->max};
    fields_bytes(f, key, value, &text);
    if (strlen(buf_str(&text)) != text.len)
        fields_refuse(f, key, "free of NUL bytes");
    buf_printf(out, "%s%s%s%c", lead, *lead ? "=" : "", buf_str(&text), '\0');
}

static int read_request(const json_t *request, struct cell *cell, struct err *e)
{
    struct fields f = {.object = request, .prefix = "", .e = e};
    json_t *env = (json_t *)fields_object(&f, "env");
    buf_printf(&cell->request, "%zu%c", json_object_size(env), '\0');
    const char *name;
    const json_t *value;
    json_object_foreach (env, name, value) {
        if (!*name || strchr(name, '='))
            fields_refuse(&f, "env", "keyed by names that are not empty and hold no '='");
        put_field(&f, "env", name, value, &cell->request);
    }
    const json_t *code = fields_get(&f, "code");
    if (!json_is_string(code))
        fields_refuse(&f, "code", "a string");
    put_field(&f, "code", "", code, &cell->request);
    cell->summary = json_lossy(
        slice_of(json_string_value(code), min_u64(json_string_length(code), LONGEST_SUMMARY)));
    fields_duration(&f, "timeout", &cell->timeout);
    return fields_finish(&f);
}

struct cell *cell_submit(struct context *context, const json_t *request, struct task *owner,
                         struct err *e)
{
    if (context->waiting >= CODE_MAX_WAITING) {
        err_set(e, &ERR_LIMIT, "%d cells are waiting in this context", CODE_MAX_WAITING);
        err_remedy(e, "Wait for them, or use another context.");
        return NULL;
    }
    struct cell *cell = mem_zalloc(sizeof *cell);
    *cell = (struct cell){.context = context, .owner = owner, .request.max = MIB(4)};
    reading_init(&cell->reading);
    if (read_request(request, cell, e) < 0 || box_check_running(context->box, e) < 0) {
        cell_free(cell);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&context->cells, cell, link);
    context->waiting++;
    task_wake(&context->task);
    return cell;
}

static void forget_kernel(struct context *c)
{
    listener_drop(&c->kernel_changed);
    process_drop(&c->kernel);
}

static int provide_kernel(struct context *c, struct cell *cell, struct err *e)
{
    if (c->is_removed)
        return err_set(e, &ERR_NO_CONTEXT, "the context has been removed");
    if (box_check_running(c->box, e) < 0)
        return -1;
    if (c->kernel && (c->kernel->result || c->kernel->killed)) {
        cell->found_state_lost = true;
        forget_kernel(c);
    }
    if (!c->kernel) {
        c->kernel = kernel_start(c, e);
        c->offsets[0] = c->offsets[1] = 0;
        c->cell_count = 0;
    }
    if (c->kernel)
        bell_listen(&c->kernel->changed, &c->kernel_changed, &c->task);
    return c->kernel ? 0 : -1;
}

static int begin(struct context *c, struct cell *cell, struct err *e)
{
    if (provide_kernel(c, cell, e) < 0)
        return -1;
    cell->started_at = clock_steady_ms();
    c->cell_count++;
    events_add(c->box, "code.started", SOURCE_HOST,
               json_pack("{s:s,s:s,s:O}", "context", c->id, "language", language_name(c->language),
                         "code", cell->summary));
    struct buf whole = {.max = cell->request.max + KIB(1)};
    buf_printf(&whole, "%s%c%s/%" PRIu32 "%c", cell->reading.nonce, '\0', c->box->id, c->box->runs,
               '\0');
    buf_append(&whole, cell->request.data, cell->request.len);
    buf_free(&cell->request);
    cell->request = whole;
    /* Nothing runs that is not on record. */
    if (store_commit(e) < 0)
        return -1;
    cell->output = output_open(c->kernel, c->offsets, true, &c->task, e);
    return cell->output ? 0 : -1;
}

/* Only once the output is being read, so that none of it can be dropped. */
static int feed(struct context *c, struct cell *cell, struct err *e)
{
    if (!cell->input && output_has_begun(cell->output) && !c->kernel->result && !c->box->reason &&
        !(cell->input = process_call(c->kernel, GUEST_INPUT, slice_str(""), &c->task, e)))
        return -1;
    if (cell->input)
        stream_feed(cell->input, &cell->request, &cell->sent_eof);
    return 0;
}

/* 1 once the kernel has ended the cell, or has ended itself. */
static int read_output(struct context *c, struct cell *cell, struct err *e)
{
    while (!reading_is_over(&cell->reading) && (!cell->owner || reading_has_room(&cell->reading))) {
        struct output_piece piece;
        enum output_status status = output_next(cell->output, &piece, e);
        if (status == OUTPUT_FAILED && e->kind == &ERR_OFFSET_EXPIRED && !cell->input) {
            output_drop(&cell->output);
            cell->output = output_open(c->kernel, (const uint64_t[]){OUTPUT_OLDEST, OUTPUT_OLDEST},
                                       true, &c->task, e);
            return cell->output ? 0 : -1;
        }
        if (status == OUTPUT_FAILED) /* if the kernel was refused, that is the cause */
            return process_start_outcome(c->kernel, e) >= 0 && c->kernel->result ? 1 : -1;
        if (status != OUTPUT_PIECE)
            return status != OUTPUT_WAIT;
        c->offsets[piece.lane] = piece.offset + piece.bytes.len;
        reading_add(&cell->reading, piece.lane, piece.bytes);
        if (!cell->owner)
            reading_discard(&cell->reading);
        task_wake(cell->owner);
    }
    return reading_is_over(&cell->reading);
}

/* A signal that came before the cell began would be ignored. Returns when to look again, or 0. */
static int64_t enforce_stop(struct context *c, struct cell *cell)
{
    int64_t now = clock_steady_ms(), due = cell->started_at + cell->timeout;
    if (!cell->stop && cell->timeout && now >= due)
        cell->stop = "timeout";
    if (!cell->stop)
        return cell->timeout ? due : 0;
    if (!cell->kill_at)
        cell->kill_at = now + box_patience(c->box, INTERRUPT_PATIENCE);
    if (!cell->signal && reading_has_begun(&cell->reading))
        cell->signal = process_signal(c->kernel, SIGINT, false, &c->task, &(struct err){0});
    if (now < cell->kill_at)
        return cell->kill_at;
    if (!cell->is_killed)
        process_abandon(c->kernel);
    cell->is_killed = true;
    return 0;
}

static int tell_of_death(const struct context *c, struct cell *cell, struct err *e)
{
    if (box_check_alive(c->box, e) < 0)
        return -1;
    const json_t *result = c->kernel->result;
    int64_t status = json_integer_at(result, "exit_code");
    if (!reading_has_begun(&cell->reading) && !c->kernel->killed && c->cell_count == 1) {
        err_set(e, &ERR_UNSUPPORTED, "the %s interpreter did not start (status %" PRId64 "): %s",
                language_name(c->language), status, reading_last_words(&cell->reading));
        return err_remedy(e, "Use an image that has it, such as `code-interpreter`.");
    }
    AUTO_FREE char *how = cell->is_killed ? mem_strdup("ignored an interrupt and was killed")
                                          : mem_format("ended (%s, status %" PRId64 ")",
                                                       json_text_at(result, "reason", ""), status);
    reading_flush(&cell->reading);
    reading_say(&cell->reading, json_pack("{s:s,s:s,s:s++,s:s}", "type", "error", "name",
                                          "StateLost", "value", "The interpreter ", how,
                                          ". Its variables are lost; the next cell starts afresh.",
                                          "traceback", ""));
    return 1;
}

static void conclude(struct context *c, struct cell *cell, int outcome)
{
    bool has_died = cell->started_at && !reading_is_over(&cell->reading);
    if (outcome > 0 && has_died)
        outcome = tell_of_death(c, cell, &cell->failure);
    if (outcome > 0)
        cell->failure.kind = NULL;
    if (cell->started_at) {
        json_t *end = json_pack("{s:s,s:s,s:I,s:b,s:I}", "context", c->id, "reason",
                                cell->stop && cell->reading.has_error ? cell->stop
                                : has_died                            ? "died"
                                : cell->reading.has_error             ? "error"
                                                                      : "finished",
                                "execution_count", (json_int_t)c->cell_count, "state_lost",
                                has_died || cell->found_state_lost, "duration_ms",
                                (json_int_t)(clock_steady_ms() - cell->started_at));
        events_add(c->box, "code.ended", SOURCE_GUEST, json_copy(end));
        json_object_set_new(end, "type", json_string("end"));
        reading_say(&cell->reading, end);
    }
    stream_release(&cell->input);
    stream_release(&cell->signal);
    output_drop(&cell->output);
    /* One that was left within a cell cannot be told where the next begins. */
    if (has_died && !c->kernel->result && !c->kernel->refusal.kind)
        process_abandon(c->kernel);
    if (has_died)
        forget_kernel(c);
    TAILQ_REMOVE(&c->cells, cell, link);
    c->waiting--;
    cell->context = NULL;
    task_wake(cell->owner);
    if (!cell->owner)
        cell_free(cell);
}

int64_t cells_step(struct context *c)
{
    for (struct cell *cell; (cell = TAILQ_FIRST(&c->cells));) {
        struct err *e = &cell->failure;
        int outcome = cell->started_at ? 0 : begin(c, cell, e);
        if (outcome == 0)
            outcome = read_output(c, cell, e);
        if (outcome == 0)
            outcome = feed(c, cell, e);
        if (outcome == 0) {
            int64_t due = enforce_stop(c, cell);
            return due ? (int64_t)max_u64((uint64_t)due, (uint64_t)clock_steady_ms()) -
                             clock_steady_ms() + 1
                       : -1;
        }
        conclude(c, cell, outcome);
    }
    return -1;
}

int cell_next(struct cell *cell, json_t **item, struct err *e)
{
    if (!cell->context && cell->failure.kind) {
        *e = cell->failure;
        return -1;
    }
    bool had_room = reading_has_room(&cell->reading);
    *item = reading_take(&cell->reading);
    if (cell->context && !had_room)
        task_wake(&cell->context->task);
    return *item != NULL;
}

void cells_interrupt(struct context *c)
{
    struct cell *cell = TAILQ_FIRST(&c->cells);
    if (cell && !cell->stop)
        cell->stop = "interrupted";
    task_wake(&c->task);
}

void cell_release(void *argument)
{
    struct cell *cell = argument;
    if (!cell)
        return;
    struct context *c = cell->context;
    if (c && cell->started_at) {
        cell->owner = NULL;
        cells_interrupt(c);
        return;
    }
    if (c) {
        TAILQ_REMOVE(&c->cells, cell, link);
        c->waiting--;
        task_wake(&c->task);
    }
    cell_free(cell);
}
