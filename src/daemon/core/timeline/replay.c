/* Steps are taken in their order. Each waits for the commands that had ended before it the first
 * time, and for no others, so that a server in the background is there again when it is needed. */
#include "daemon/core/timeline/replay.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/file_call.h"
#include "daemon/core/timeline/journal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How much of the time between two steps is waited again: with a command running, and without. */
static const int64_t LONGEST_GAP = SECONDS(5), LONGEST_IDLE_GAP = 50;
/* A command is killed after this, and ten times what it took at first. */
static const int64_t LEAST_PATIENCE = SECONDS(30);

/* A command that is being run again. */
struct rerun {
    TAILQ_ENTRY(rerun) link;
    int64_t number; /* in the original box */
    struct process *was, *now;
    bool is_compared;
    int64_t overdue_at; /* on the steady clock; 0 if it is not waited for, or has been killed */
    struct listener changed;
};

/* Input on its way. No step waits for it, since its reader may be waiting for a later step. */
struct feed {
    TAILQ_ENTRY(feed) link;
    struct stream *stream;
    struct buf bytes;
    bool sent_eof;
};

struct replay {
    struct box *original, *box;
    struct task *owner, alarm;
    json_t *names, *step, *items;
    size_t taken;
    int64_t last_at, last_taken_at; /* of the last step: the first time, and now */
    TAILQ_HEAD(, rerun) reruns;
    TAILQ_HEAD(, feed) feeds;
    struct file_call *file_call;
    struct feed file_content;
    int64_t compared, different, omitted;
};

static void wake_owner(void *replay)
{
    task_wake(((struct replay *)replay)->owner);
}

/* Takes the words. */
static void omit(struct replay *r, json_t *words)
{
    r->omitted++;
    json_array_append_new(r->items, json_pack("{s:s,s:o}", "type", "omitted", "what", words));
}

struct replay *replay_begin(struct box *box, struct task *owner, struct err *e)
{
    const char *id = json_text_at(box->settings, "replay_of", NULL);
    struct box *original = id ? box_find_by_id(id) : NULL;
    if (!original) {
        err_set(e, &ERR_CONFLICT, "box %s was not made to replay one that is on record", box->id);
        err_remedy(e, "Make one with `replay_of`, as `hutch replay` does.");
        return NULL;
    }
    struct replay *r = mem_zalloc(sizeof *r);
    *r = (struct replay){.original = original,
                         .box = box_reference(box),
                         .owner = owner,
                         .names = journal_list(original),
                         .items = json_array()};
    TAILQ_INIT(&r->reruns);
    TAILQ_INIT(&r->feeds);
    task_init(&r->alarm, wake_owner, r);
    AUTO_JSON json_t *omissions = replay_omissions(original, box);
    for (size_t i = 0; i < json_array_size(omissions); i++)
        omit(r, json_incref(json_array_get(omissions, i)));
    return r;
}

static void rerun_free(struct replay *r, struct rerun *run)
{
    TAILQ_REMOVE(&r->reruns, run, link);
    listener_drop(&run->changed);
    process_drop(&run->was);
    process_drop(&run->now);
    free(run);
}

static void feed_free(struct replay *r, struct feed *feed)
{
    TAILQ_REMOVE(&r->feeds, feed, link);
    stream_release(&feed->stream);
    buf_free(&feed->bytes);
    free(feed);
}

void replay_free(void *replay)
{
    struct replay *r = replay;
    for (struct rerun *run = TAILQ_FIRST(&r->reruns), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        rerun_free(r, run);
    }
    for (struct feed *feed = TAILQ_FIRST(&r->feeds), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        feed_free(r, feed);
    }
    file_call_drop(&r->file_call);
    buf_free(&r->file_content.bytes);
    task_drop(&r->alarm);
    json_decref(r->names);
    json_decref(r->step);
    json_decref(r->items);
    box_drop(&r->original);
    box_drop(&r->box);
    free(r);
}

static struct buf decoded(const json_t *step, const char *key)
{
    struct buf bytes = {.max = MIB(1)};
    text_base64_decode(&bytes, slice_str(json_text_at(step, key, "")));
    return bytes;
}

/* Takes the bytes. A command need not read its input, so how this goes is no part of a result. */
static void start_feed(struct replay *r, struct process *p, struct slice fields, struct buf *bytes)
{
    struct stream *stream = process_call(p, GUEST_INPUT, fields, r->owner, &(struct err){0});
    if (!stream)
        return;
    struct feed *feed = mem_zalloc(sizeof *feed);
    *feed = (struct feed){.stream = stream, .bytes = *bytes};
    *bytes = (struct buf){0};
    TAILQ_INSERT_TAIL(&r->feeds, feed, link);
}

static void report(struct replay *r, int64_t number, const json_t *summary, json_t *differences)
{
    r->compared++;
    r->different += json_array_size(differences) > 0;
    json_array_append_new(r->items, json_pack("{s:s,s:I,s:O,s:o}", "type", "command", "process",
                                              (json_int_t)number, "command", summary, "differences",
                                              differences));
}

static int run_command(struct replay *r, struct err *e)
{
    AUTO_JSON json_t *request = json_copy(json_object_get(r->step, "request"));
    json_object_del(request, "lossless"); /* nobody reads its output */
    __attribute__((cleanup(command_free))) struct command command = {0};
    struct process *now =
        command_parse(request, "", &command, e) < 0 ? NULL : process_start(r->box, &command, e);
    if (!now)
        return -1;
    struct rerun *run = mem_zalloc(sizeof *run);
    run->number = json_integer_at(r->step, "process");
    run->now = now;
    run->was = process_find(r->original, (uint64_t)run->number, &(struct err){0});
    run->is_compared = replay_can_compare(run->was);
    if (run->is_compared)
        run->overdue_at = clock_steady_ms() + LEAST_PATIENCE +
                          10 * (json_integer_at(run->was->result, "duration_ms") & UINT32_MAX);
    bell_listen(&now->changed, &run->changed, r->owner);
    TAILQ_INSERT_TAIL(&r->reruns, run, link);
    if (!run->is_compared)
        omit(r, json_sprintf("the result of process %" PRId64 ", which had none of its own",
                             run->number));
    AUTO_BUF struct buf closing = {.max = 64};
    msg_put_u64(&closing, GF_END, true);
    if (command.has_input)
        start_feed(r, now, buf_slice(&closing), &command.input);
    return 0;
}

static struct process *subject_of_step(const struct replay *r)
{
    const struct rerun *run;
    TAILQ_FOREACH (run, &r->reruns, link)
        if (run->number == json_integer_at(r->step, "process"))
            return run->now;
    return NULL;
}

static bool step_is(const struct replay *r, const char *kind)
{
    return strcmp(json_text_at(r->step, "kind", ""), kind) == 0;
}

static int take_step(struct replay *r, struct err *e)
{
    AUTO_BUF struct buf fields = decoded(r->step, "fields"), content = decoded(r->step, "content");
    struct process *subject = subject_of_step(r);
    json_t *lost = json_object_get(r->step, "lost");
    if (lost)
        omit(r, json_incref(lost));
    if (step_is(r, "full"))
        omit(r, json_string("all from here on: only 4000 steps and 16 MiB are kept"));
    if (step_is(r, "input") && subject)
        start_feed(r, subject, buf_slice(&fields), &content);
    if (step_is(r, "signal") && subject)
        process_signal(subject, (int)json_integer_at(r->step, "signal"),
                       json_is_true(json_object_get(r->step, "tree")), NULL, e);
    if (step_is(r, "command") && !lost)
        return run_command(r, e);
    if (!step_is(r, "file") || lost)
        return 0;
    r->file_content = (struct feed){.bytes = content};
    content = (struct buf){0};
    r->file_call = file_call_repeat(r->box, (enum guest_op)json_integer_at(r->step, "op"),
                                    buf_slice(&fields), r->owner, e);
    return r->file_call ? 0 : -1;
}

static void tend_file_call(struct replay *r)
{
    struct file_call *call = r->file_call;
    struct err e;
    if (call && (call->op == GUEST_WRITE || call->op == GUEST_UNPACK))
        stream_feed(call->stream, &r->file_content.bytes, &r->file_content.sent_eof);
    int outcome = call ? file_call_outcome(call, &e) : 0;
    AUTO_FREE char *words =
        outcome < 0 ? mem_format("a %s, which now fails: %s", call->event_type, e.cause) : NULL;
    if (words)
        omit(r, json_lossy(slice_str(words)));
    if (outcome != 0) {
        file_call_drop(&r->file_call);
        buf_free(&r->file_content.bytes);
    }
}

static void tend_feeds(struct replay *r)
{
    for (struct feed *feed = TAILQ_FIRST(&r->feeds), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        stream_feed(feed->stream, &feed->bytes, &feed->sent_eof);
        if (stream_outcome(feed->stream, &(struct err){0}) != 0)
            feed_free(r, feed);
    }
}

static bool was_running(const json_t *step, int64_t number)
{
    const json_t *running = json_object_get(step, "running");
    for (size_t i = 0; i < json_array_size(running); i++)
        if (json_integer_value(json_array_get(running, i)) == number)
            return true;
    return false;
}

static void conclude(struct replay *r, struct rerun *run)
{
    const struct err *refusal = &run->now->refusal;
    if (run->is_compared)
        report(r, run->number, run->was->summary,
               refusal->kind ? json_pack("[{s:s,s:n,s:o}]", "what", "error", "was", "now",
                                         json_lossy(slice_str(refusal->cause)))
                             : replay_differences(run->was, run->now));
    rerun_free(r, run);
}

/* Returns how long the next step, or the end, may yet have to wait for them; 0 if it need not. */
static int64_t tend_reruns(struct replay *r)
{
    uint64_t wait = INT64_MAX;
    for (struct rerun *run = TAILQ_FIRST(&r->reruns), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        if (run->now->result || run->now->refusal.kind) {
            conclude(r, run);
            continue;
        }
        /* Input is noted when its call ends, which may be after its reader has. */
        if (!run->is_compared || was_running(r->step, run->number) || step_is(r, "input"))
            continue;
        int64_t left = run->overdue_at - clock_steady_ms();
        if (run->overdue_at && left <= 0) {
            run->overdue_at = 0;
            process_abandon(run->now);
        }
        wait = min_u64(wait, left > 0 ? left : LEAST_PATIENCE);
    }
    return wait == INT64_MAX ? 0 : (int64_t)wait;
}

static int64_t gap_left(const struct replay *r)
{
    int64_t gap = json_integer_at(r->step, "at") - r->last_at;
    int64_t longest = TAILQ_EMPTY(&r->reruns) ? LONGEST_IDLE_GAP : LONGEST_GAP;
    return r->last_taken_at + (gap < longest ? gap : longest) - clock_steady_ms();
}

/* 1 if something was done, 0 to wait, or -1. */
static int advance(struct replay *r, struct err *e)
{
    const char *name = json_string_value(json_array_get(r->names, r->taken));
    if (box_check_running(r->box, e) < 0 || (name && !r->step && vault_get(name, &r->step, e) < 0))
        return -1;
    if (name && !r->step)
        return err_set(e, &ERR_NO_BOX, "box %s was removed while it was replayed", r->original->id);
    tend_feeds(r);
    tend_file_call(r);
    int64_t wait = tend_reruns(r);
    wait = wait || !name ? wait : gap_left(r);
    if (wait > 0 || r->file_call) {
        task_wake_in(&r->alarm, wait > 0 ? wait : -1);
        return 0;
    }
    if (!name) {
        json_array_append_new(r->items, json_pack("{s:s,s:I,s:I,s:I}", "type", "end", "commands",
                                                  (json_int_t)r->compared, "different",
                                                  (json_int_t)r->different, "omitted",
                                                  (json_int_t)r->omitted));
        return 1;
    }
    int outcome = take_step(r, e);
    r->last_at = json_integer_at(r->step, "at");
    r->last_taken_at = clock_steady_ms();
    r->taken++;
    json_decrefp(&r->step);
    return outcome < 0 ? -1 : 1;
}

int replay_next(struct replay *r, json_t **item, struct err *e)
{
    int outcome = 1;
    while (outcome > 0 && !json_array_size(r->items))
        outcome = advance(r, e);
    *item = outcome < 0 ? NULL : json_incref(json_array_get(r->items, 0));
    json_array_remove(r->items, 0);
    return outcome < 0 ? -1 : *item != NULL;
}
