#include "daemon/core/resident/resident.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/output.h"
#include "daemon/core/resident/hearing.h"
#include "daemon/store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_BY_SIGNAL = 128 };

/* One program in one box. It goes with the box. */
struct resident {
    LIST_ENTRY(resident) link;
    struct box *box;
    const struct resident_program *program;
    struct task task;
    struct listener box_changed, process_changed;
    TAILQ_HEAD(, question) questions;
    size_t question_count;

    struct process *process;
    bool is_new; /* we started it, and it has not answered yet */
    struct output *output;
    struct hearing hearing;
    struct stream *input;
    struct buf outbox, sending;
    bool sent_eof;

    struct err untold_loss;
    uint32_t lost_in_run;
};

static LIST_HEAD(, resident) residents;

static void detach(struct resident *r, struct question *q)
{
    TAILQ_REMOVE(&r->questions, q, link);
    r->question_count--;
    task_wake(&r->task);
    q->resident = NULL;
}

static void conclude(struct resident *r, struct question *q, typeof(q->state) state,
                     const struct err *why)
{
    q->state = state;
    if (why)
        q->failure = *why;
    detach(r, q);
    task_wake(q->owner);
}

static void close_streams(struct resident *r)
{
    output_drop(&r->output);
    stream_release(&r->input);
    hearing_free(&r->hearing);
    buf_free(&r->outbox);
    buf_free(&r->sending);
}

/* `why` is ERR_CRASHED for a loss, and anything else for a failure. */
static void part_with_process(struct resident *r, const struct err *why, bool is_news)
{
    bool is_loss = why->kind == &ERR_CRASHED;
    for (struct question *q; (q = TAILQ_FIRST(&r->questions));) {
        is_news = is_news && q->kind == QUESTION_LOOKS;
        conclude(r, q,
                 q->answer ? QUESTION_ANSWERED
                 : is_loss ? QUESTION_LOST
                           : QUESTION_FAILED,
                 why);
    }
    if (is_loss && is_news) {
        r->untold_loss = *why;
        r->lost_in_run = r->process->run;
    }
    close_streams(r);
    listener_drop(&r->process_changed);
    process_drop(&r->process);
}

static void note_end(struct resident *r)
{
    const char *name = r->program->name, *reason = json_text_at(r->process->result, "reason", "");
    int64_t status = json_integer_at(r->process->result, "exit_code");
    struct slice words = hearing_last_words(&r->hearing);
    struct err e;
    if (box_check_alive(r->box, &e) < 0 || box_check_not_stopped(r->box, &e) < 0 ||
        process_start_outcome(r->process, &e) < 0) {
        /* That is the cause. */
    } else if (status == 0) {
        err_set(&e, &ERR_CRASHED, "the %s was closed", name);
    } else if (strcmp(reason, REASON_OOM) == 0) {
        err_set(&e, &ERR_CRASHED, "the %s was killed at the box's memory limit", name);
        err_remedy(&e, "The next call starts it again. Do less at once, or raise --memory.");
    } else if (r->is_new && status != RESIDENT_CRASHED && status < EXIT_BY_SIGNAL) {
        err_set(&e, &ERR_UNSUPPORTED, "the %s did not start in box %s: %.*s", name, r->box->id,
                (int)words.len, (const char *)words.ptr);
        err_remedy(&e, "%s", r->program->remedy);
    } else {
        err_set(&e, &ERR_CRASHED, "the %s has crashed, or was killed (status %" PRId64 ")", name,
                status);
    }
    part_with_process(r, &e, status != 0);
}

static void hear(struct resident *r, const struct heard *heard)
{
    struct question *q = TAILQ_FIRST(&r->questions);
    while (q && (q->answer || strcmp(q->id, heard->id) != 0))
        q = TAILQ_NEXT(q, link);
    if (!q)
        return;
    r->is_new = false;
    q->answer = json_incref(heard->answer);
    struct err e;
    if (!q->answer) {
        err_set(&e, &ERR_GUEST, "the %s's answer is garbled or too large", r->program->name);
        err_remedy(&e, "Ask for less at once.");
        conclude(r, q, QUESTION_FAILED, &e);
    } else if (!json_is_true(json_object_get(q->answer, "last"))) {
        /* After a last one, its asker waits for the end, so that the next finds it gone. */
        conclude(r, q, QUESTION_ANSWERED, NULL);
    }
}

/* 1 once the program has ended. */
static int read_output(struct resident *r, struct err *e)
{
    struct output_piece piece;
    enum output_status status;
    while ((status = output_next(r->output, &piece, e)) == OUTPUT_PIECE) {
        if (piece.lane == GUEST_LANE_STDERR)
            hearing_add_complaint(&r->hearing, piece.bytes);
        for (struct heard heard;
             piece.lane == GUEST_LANE_STDOUT && hearing_take(&r->hearing, &piece.bytes, &heard);) {
            hear(r, &heard);
            json_decref(heard.answer);
        }
    }
    if (status == OUTPUT_FAILED)
        return r->process->result || r->process->refusal.kind ? 1 : -1;
    return status != OUTPUT_WAIT;
}

/* Only once the output is being read, so that no answer can be missed. */
static int feed(struct resident *r, struct err *e)
{
    if (r->input && r->input->closed) {
        stream_release(&r->input);
        buf_free(&r->sending);
    }
    if (!r->input && r->outbox.len && output_has_begun(r->output) && !r->process->result &&
        !r->box->reason) {
        r->input = process_call(r->process, GUEST_INPUT, slice_str(""), &r->task, e);
        if (!r->input)
            return -1;
        r->sending = r->outbox;
        r->outbox = (struct buf){.max = r->outbox.max};
        r->sent_eof = false;
    }
    if (r->input)
        stream_feed(r->input, &r->sending, &r->sent_eof);
    return 0;
}

/* Returns the milliseconds until the next is due, or -1. */
static int64_t enforce_patience(struct resident *r)
{
    int64_t now = clock_steady_ms(), soonest = -1;
    for (struct question *q = TAILQ_FIRST(&r->questions), *next; q; q = next) {
        next = TAILQ_NEXT(q, link);
        if (box_is_frozen(r->box))
            q->due = (int64_t)max_u64((uint64_t)q->due, (uint64_t)(now + SECONDS(10)));
        struct err e;
        if (q->due > now) {
            soonest = soonest < 0 || q->due - now < soonest ? q->due - now : soonest;
        } else if (q->kind == QUESTION_LOOKS) {
            err_set(&e, &ERR_GUEST, "the %s did not answer in time", r->program->name);
            err_remedy(&e, "Try again.");
            conclude(r, q, QUESTION_FAILED, &e);
        } else {
            err_set(&e, &ERR_CRASHED, "the %s did not answer, and was killed", r->program->name);
            process_abandon(r->process);
            part_with_process(r, &e, false);
            return -1;
        }
    }
    return soonest > SECONDS(5) ? SECONDS(5) : soonest; /* to notice a pause */
}

static void resident_step(void *context)
{
    struct resident *r = context;
    struct err e;
    int outcome = r->output ? read_output(r, &e) : r->process && r->process->result;
    if (outcome == 0 && r->output)
        outcome = feed(r, &e);
    if (outcome > 0)
        note_end(r);
    if (outcome < 0)
        part_with_process(r, &e, false);
    task_wake_in(&r->task, enforce_patience(r));
    if (r->question_count)
        return;
    if (!r->input && !r->outbox.len)
        close_streams(r);
    if (!r->box->reason)
        return;
    LIST_REMOVE(r, link);
    close_streams(r);
    listener_drop(&r->box_changed);
    listener_drop(&r->process_changed);
    task_drop(&r->task);
    process_drop(&r->process);
    box_drop(&r->box);
    free(r);
}

static struct resident *resident_of(struct box *box, const struct resident_program *program)
{
    struct resident *r;
    LIST_FOREACH (r, &residents, link)
        if (r->box == box && r->program == program)
            return r;
    r = mem_zalloc(sizeof *r);
    *r = (struct resident){.box = box_reference(box), .program = program, .outbox.max = MIB(8)};
    TAILQ_INIT(&r->questions);
    hearing_init(&r->hearing);
    task_init(&r->task, resident_step, r);
    bell_listen(&box->changed, &r->box_changed, &r->task);
    LIST_INSERT_HEAD(&residents, r, link);
    return r;
}

void resident_forget_loss(struct box *box, const struct resident_program *program)
{
    resident_of(box, program)->untold_loss.kind = NULL;
}

/* 1 with a process whose output is being read; 0 if the question is lost; or -1. */
static int reach(struct resident *r, enum question_kind kind, struct err *e)
{
    if (!r->process) {
        struct process *found = resident_find_process(r->box, r->program);
        if (!found && kind == QUESTION_LOOKS) {
            err_set(e, &ERR_CRASHED, "the %s is not running", r->program->name);
            return 0;
        }
        *e = r->untold_loss;
        r->untold_loss.kind = NULL;
        if (!found && e->kind && r->lost_in_run == r->box->runs)
            return 0;
        r->process = found ? process_reference(found) : resident_launch(r->box, r->program, e);
        if (!r->process)
            return -1;
        r->is_new = !found;
        bell_listen(&r->process->changed, &r->process_changed, &r->task);
    }
    uint64_t from = r->is_new ? OUTPUT_OLDEST : OUTPUT_NEWEST;
    if (!r->output)
        r->output = output_open(r->process, (const uint64_t[]){from, from}, true, &r->task, e);
    return r->output ? 1 : -1;
}

struct question *resident_ask(struct box *box, const struct resident_program *program,
                              const json_t *request, enum question_kind kind, int64_t patience,
                              struct task *owner, struct err *e)
{
    /* Nothing runs that is not on record. */
    if (box_check_running(box, e) < 0 || store_commit(e) < 0)
        return NULL;
    struct resident *r = resident_of(box, program);
    AUTO_BUF struct buf text = {.max = r->outbox.max};
    json_write(&text, request);
    if (r->question_count >= RESIDENT_MAX_QUESTIONS ||
        r->outbox.len + text.len > r->outbox.max / 2) {
        err_set(e, &ERR_LIMIT, "too many calls are waiting for the %s", program->name);
        err_remedy(e, "Wait for them.");
        return NULL;
    }
    int reached = reach(r, kind, e);
    if (reached < 0)
        return NULL;
    struct question *q = mem_zalloc(sizeof *q);
    *q = (struct question){
        .resident = r, .owner = owner, .kind = kind, .due = clock_steady_ms() + patience};
    if (r->is_new && kind == QUESTION_ACTS && r->question_count) /* that one allows for the start */
        q->due = TAILQ_FIRST(&r->questions)->due + patience;
    random_hex(q->id, sizeof q->id);
    TAILQ_INSERT_TAIL(&r->questions, q, link);
    r->question_count++;
    task_wake(&r->task);
    /* The first line end closes whatever a daemon that died has left unfinished. */
    if (reached)
        buf_printf(&r->outbox, "\n%s %s\n", q->id, buf_str(&text));
    else
        conclude(r, q, QUESTION_LOST, e);
    return q;
}

void question_release(void *question)
{
    struct question *q = question;
    if (!q)
        return;
    if (q->resident) {
        buf_printf(&q->resident->outbox, "\n%s\n", q->id);
        detach(q->resident, q);
    }
    json_decref(q->answer);
    free(q);
}
