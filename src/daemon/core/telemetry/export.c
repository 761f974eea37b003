#include "daemon/core/telemetry/export.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/door/secrets.h"
#include "daemon/core/events.h"
#include "daemon/core/telemetry/post.h"
#include "daemon/store/exports.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_BATCH = 256 }; /* events; encoding them holds up the loop */

static const int64_t GATHERING = SECONDS(1), PATIENCE = SECONDS(10);
static const int64_t LONGEST_BACKOFF = SECONDS(30), LONGEST_RETRY_AFTER = SECONDS(300);

static struct lane {
    enum otlp_signal signal;
    enum { LANE_IDLE, LANE_WAITING, LANE_CONFIGURING, LANE_POSTING } state;
    struct task task;
    struct listener events;
    struct link manifest;
    struct post *post;
    struct export_mark mark;
    struct otlp_batch batch; /* under way; the post has its body */
    size_t batch_size;
    int64_t due_at; /* on the steady clock */
    int64_t failures;
    unsigned setbacks; /* in a row */
    bool is_on;        /* when the manifest was last read */
} lanes[OTLP_SIGNAL_COUNT];

static const char *name_of(const struct lane *lane)
{
    return OTLP_SIGNALS[lane->signal];
}

static void wait_for(struct lane *lane, int64_t ms)
{
    lane->state = LANE_WAITING;
    lane->due_at = clock_steady_ms() + ms;
    task_wake_in(&lane->task, ms);
}

static void move_mark(struct lane *lane, int64_t sent)
{
    lane->mark.sent = sent;
    store_put_export_mark(name_of(lane), lane->mark);
}

/* A backlog is worked off at once; what came in meanwhile is gathered first. */
static void carry_on(struct lane *lane)
{
    int64_t pending = store_export_end() - lane->mark.sent;
    if (pending > 0) {
        wait_for(lane, pending >= (int64_t)lane->batch_size ? 1 : GATHERING);
        return;
    }
    lane->state = LANE_IDLE;
    bell_listen(&events_added, &lane->events, &lane->task);
}

static void back_off(struct lane *lane, const char *cause, int64_t asked)
{
    int64_t wait = backoff_ms(++lane->setbacks, GATHERING, LONGEST_BACKOFF);
    wait = (int64_t)max_u64(wait, min_u64(asked, LONGEST_RETRY_AFTER));
    if (lane->is_on && lane->setbacks == 1)
        log_line("cannot export %s, and will try again: %s (in %" PRId64 " ms)", name_of(lane),
                 cause, wait);
    lane->failures += lane->is_on;
    wait_for(lane, wait);
}

static void lose(struct lane *lane, int64_t first, int64_t last, const char *cause)
{
    log_line("events %" PRId64 " to %" PRId64 " are not exported as %s: %s", first, last,
             name_of(lane), cause);
    lane->mark.lost += last - first + 1;
    move_mark(lane, last);
}

static json_t *resolve_headers(const json_t *telemetry, struct err *e)
{
    AUTO_JSON json_t *headers = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(telemetry, "headers"), name, value) {
        const char *entry = json_text_at(value, "store", NULL);
        AUTO_JSON json_t *secret = NULL;
        if (entry && secrets_get(entry, &secret, e) < 0)
            return NULL;
        if (entry && !secret) {
            err_set(e, &ERR_NO_SECRET, "there is no stored secret %s", entry);
            return NULL;
        }
        json_object_set_new(headers, name,
                            entry ? json_sprintf("%s%s", json_text_at(value, "prefix", ""),
                                                 json_string_value(secret))
                                  : json_incref(value));
    }
    return json_incref(headers);
}

static int post_batch(struct lane *lane, const json_t *telemetry, struct err *e)
{
    AUTO_JSON json_t *headers = resolve_headers(telemetry, e);
    if (!headers)
        return -1;
    const char *base = json_text_at(telemetry, "endpoint", "/");
    AUTO_FREE char *url =
        mem_format("%s%sv1/%s", base, base[strlen(base) - 1] == '/' ? "" : "/", name_of(lane));
    lane->post = post_start(&(struct post_request){url, "application/x-protobuf", headers,
                                                   buf_slice(&lane->batch.body), PATIENCE,
                                                   json_text_at(telemetry, "ca", NULL)},
                            &lane->task, e);
    return lane->post ? 0 : -1;
}

static void send_batch(struct lane *lane, const json_t *telemetry)
{
    struct err e;
    /* The collector must not learn of an event that a crash could still undo. */
    if (store_commit(&e) < 0) {
        back_off(lane, e.cause, 0);
        return;
    }
    struct otlp_batch *batch = &lane->batch;
    *batch = otlp_encode(lane->signal, lane->mark.sent, lane->batch_size,
                         json_is_true(json_object_get(telemetry, "content")));
    if (batch->first > lane->mark.sent + 1)
        lose(lane, lane->mark.sent + 1, batch->first - 1,
             "they were forgotten before the collector took them");
    if (!batch->last) {
        back_off(lane, "the events cannot be read", 0);
    } else if (batch->body.overflowed) {
        lose(lane, batch->first, batch->last, "they are too large");
        carry_on(lane);
    } else if (!batch->items) {
        move_mark(lane, batch->last);
        carry_on(lane);
    } else if (post_batch(lane, telemetry, &e) < 0) {
        back_off(lane, e.cause, 0);
    } else {
        lane->state = LANE_POSTING;
    }
    buf_free(&batch->body);
}

static bool is_wanted(const struct lane *lane, const json_t *telemetry)
{
    const json_t *signals = json_object_get(telemetry, "signals");
    for (size_t i = 0; i < json_array_size(signals); i++)
        if (strcmp(json_string_value(json_array_get(signals, i)), name_of(lane)) == 0)
            return true;
    return json_is_object(telemetry) && !signals;
}

static void configure(struct lane *lane)
{
    AUTO_JSON json_t *manifest = NULL;
    struct err e;
    int fetched = manifest_fetch(&lane->manifest, &lane->task, &manifest, &e);
    if (fetched < 0) /* a slip in the manifest is no wish to drop events */
        back_off(lane, e.cause, 0);
    if (fetched <= 0)
        return;
    const json_t *telemetry = json_object_get(manifest, "telemetry");
    lane->is_on = is_wanted(lane, telemetry);
    if (lane->is_on) {
        send_batch(lane, telemetry);
        return;
    }
    lane->setbacks = 0;
    move_mark(lane, store_export_end());
    carry_on(lane);
}

/* OTLP would have us give up on any 4xx or 5xx but 429, 502, 503 and 504. But a refusal such as
 * that of a token is not the batch's fault and can be put right, and these events are an audit
 * trail. */
static void hear_reply(struct lane *lane, const struct post_reply *reply)
{
    const struct otlp_batch *batch = &lane->batch;
    AUTO_FREE char *cause = mem_format("the collector answered %d", reply->status);
    if (reply->status / 100 == 2) {
        if (lane->setbacks)
            log_line("exporting %s again", name_of(lane));
        lane->setbacks = 0;
        lane->batch_size = min_u64(lane->batch_size + lane->batch_size / 8 + 1, LARGEST_BATCH);
        move_mark(lane, batch->last);
    } else if (reply->status == 413 && batch->last > batch->first) {
        lane->batch_size = (size_t)(batch->last - batch->first + 1) / 2;
    } else if (reply->status == 400 || reply->status == 413) {
        lane->failures++;
        lose(lane, batch->first, batch->last, cause);
    } else {
        back_off(lane, cause, reply->retry_after_ms);
        return;
    }
    carry_on(lane);
}

static void await_reply(struct lane *lane)
{
    struct post_reply reply;
    struct err e;
    int outcome = post_outcome(lane->post, &reply, &e);
    if (outcome < 0)
        back_off(lane, e.cause, 0);
    if (outcome > 0)
        hear_reply(lane, &reply);
    if (outcome)
        post_release(&lane->post);
}

static void step(void *context)
{
    struct lane *lane = context;
    int64_t left = lane->due_at - clock_steady_ms();
    switch (lane->state) {
    case LANE_IDLE:
        listener_drop(&lane->events);
        wait_for(lane, GATHERING);
        break;
    case LANE_WAITING:
        if (left > 0) {
            task_wake_in(&lane->task, left);
            break;
        }
        lane->state = LANE_CONFIGURING;
        configure(lane);
        break;
    case LANE_CONFIGURING:
        configure(lane);
        break;
    case LANE_POSTING:
        await_reply(lane);
        break;
    }
}

void export_start(void)
{
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_COUNT; signal++) {
        struct lane *lane = &lanes[signal];
        *lane = (struct lane){signal, .manifest.fd = -1, .batch_size = LARGEST_BATCH,
                              .mark = store_get_export_mark(OTLP_SIGNALS[signal])};
        task_init(&lane->task, step, lane);
        carry_on(lane);
    }
}

struct export_figures export_figures_of(enum otlp_signal signal)
{
    const struct lane *lane = &lanes[signal];
    return (struct export_figures){store_export_end() - lane->mark.sent, lane->mark.lost,
                                   lane->failures};
}
