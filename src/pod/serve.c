#include "pod/serve.h"

#include "base/clock.h"
#include "base/mem.h"
#include "pod/box.h"
#include "pod/disk.h"
#include "pod/files.h"
#include "pod/listener.h"
#include "pod/meter.h"
#include "pod/places.h"
#include "pod/probes.h"
#include "pod/processes.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <signal.h>
#include <string.h>

enum { LAST_WORDS_MS = 500, MAX_ANSWER = POD_MAX_ENVIRONMENT + 4096 };

static struct {
    struct task task;
    struct duct duct;
    unsigned session;
    enum { WAITING, RESTORING, RUNNING, ENDING } phase;
    int64_t deadline, next_tick; /* on the steady clock */
    uint64_t heard_at_tick;      /* bytes for the guest */
    char box[BOX_ID_SIZE];
    struct launch_limits limits;
    bool paused;
    uint32_t start_stream, snapshot_stream; /* or 0 */
    struct err failure;
} pod;

static void send_message(enum frame_type type, uint32_t stream, const struct buf *message)
{
    duct_put(&pod.duct, (struct frame){type, 0, stream, buf_slice(message)});
}

/* `why` is NULL if nothing went wrong. */
static void end(const struct err *why)
{
    if (pod.phase == ENDING)
        return;
    kill(-1, SIGKILL);
    AUTO_BUF struct buf last_words = {.max = KIB(2)};
    if (pod.phase == RUNNING) {
        meter_sample();
        meter_put(&last_words);
    }
    if (why) {
        pod.failure = *why;
        msg_put_err(&last_words, why);
    }
    send_message(FRAME_CLOSE, 0, &last_words);
    pod.phase = ENDING;
    pod.deadline = clock_steady_ms() + LAST_WORDS_MS;
}

static void answer_ready(uint32_t stream)
{
    AUTO_BUF struct buf m = {.max = MAX_ANSWER};
    msg_put_u64(&m, LF_PAUSED, pod.paused);
    box_describe(&m);
    meter_put(&m);
    send_message(FRAME_CLOSE, stream, &m);
}

static void renew(struct slice request)
{
    uint64_t left = min_u64(msg_get_u64(request, PF_TIME_LEFT, 0), INT64_MAX / 2);
    pod.deadline = clock_steady_ms() + (int64_t)left;
}

static int run_box(struct err *e)
{
    int channels[DUCT_CHANNELS];
    if (disk_watch(pod.limits.disk, pod.limits.disk_in_memory, e) < 0 || box_start(channels, e) < 0)
        return -1;
    for (size_t lane = 0; lane < DUCT_CHANNELS; lane++)
        duct_tap(&pod.duct, lane, channels[lane]);
    meter_start(pod.limits.pids);
    pod.next_tick = clock_steady_ms() + meter_interval(true);
    pod.phase = RUNNING;
    answer_ready(pod.start_stream);
    return 0;
}

static int start(const struct frame *request, struct err *e)
{
    struct slice fields = request->payload;
    if (pod.phase != WAITING || !msg_get_str(fields, LF_BOX, pod.box, sizeof pod.box))
        return err_set(e, &ERR_CONFLICT, "a pod is given one box, once");
    probes_drop();
    renew(fields);
    pod.limits.pids = msg_get_u64(fields, LF_PIDS, 0);
    pod.limits.disk_in_memory = msg_get_u64(fields, LF_DISK_IN_MEMORY, 0);
    pod.start_stream = request->stream;
    pod.phase = RESTORING;
    if ((msg_get_u64(fields, PF_WITH_FILES, 0) ? places_empty(e) : run_box(e)) < 0)
        end(e);
    return 0;
}

static void restore(const struct frame *frame)
{
    struct err e;
    if (frame->type == FRAME_DATA ? files_receive(frame, &e) < 0
                                  : files_finish_receiving(&e) < 0 || run_box(&e) < 0)
        end(&e);
}

static void settle_stillness(void)
{
    if (pod.paused || pod.snapshot_stream)
        processes_stop();
    else
        processes_continue();
}

static void set_snapshot(uint32_t stream)
{
    files_stop_sending();
    pod.snapshot_stream = stream;
    settle_stillness();
}

static void send_snapshot(void)
{
    struct err e;
    int outcome = files_send(&pod.duct, pod.snapshot_stream, &e);
    if (outcome == 0)
        return;
    AUTO_BUF struct buf m = {.max = KIB(2)};
    if (outcome < 0)
        msg_put_err(&m, &e);
    send_message(FRAME_CLOSE, pod.snapshot_stream, &m);
    set_snapshot(0);
}

static int serve_box(const struct frame *request, struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    switch (request->lane) {
    case POD_ADOPT:
        if (!slice_equals(msg_get(request->payload, LF_BOX), pod.box))
            return err_set(e, &ERR_NO_BOX, "the pod has another box");
        answer_ready(request->stream);
        return 0;
    case POD_SAMPLE:
        meter_sample();
        meter_put(&m);
        send_message(FRAME_CLOSE, request->stream, &m);
        return 0;
    case POD_KILL_TREE:
        box_kill_tree(msg_get_u64(request->payload, LF_PID, 0));
        return 0;
    case POD_PAUSE:
        pod.paused = msg_get_u64(request->payload, LF_PAUSED, 0);
        settle_stillness();
        send_message(FRAME_CLOSE, request->stream, &m);
        return 0;
    case POD_SNAPSHOT:
        set_snapshot(request->stream);
        return 0;
    default:
        return err_set(e, &ERR_UNSUPPORTED, "the pod cannot do operation %d now", request->lane);
    }
}

static int serve_request(const struct frame *request, struct err *e)
{
    if (request->lane == POD_START)
        return start(request, e);
    if (request->lane == POD_PROBE && pod.phase == WAITING)
        return probe_begin(&pod.duct, request, e);
    if (request->lane == POD_END)
        end(NULL);
    else if (request->lane == POD_RENEW)
        renew(request->payload);
    else if (pod.phase == RUNNING)
        return serve_box(request, e);
    else
        return err_set(e, &ERR_NO_BOX, "the pod has no box");
    return 0;
}

static void hear(const struct frame *frame)
{
    struct err e;
    if (frame->type == FRAME_OPEN && serve_request(frame, &e) < 0) {
        AUTO_BUF struct buf m = {.max = KIB(2)};
        msg_put_err(&m, &e);
        send_message(FRAME_CLOSE, frame->stream, &m);
    } else if (frame->type == FRAME_CANCEL && frame->stream == pod.snapshot_stream) {
        set_snapshot(0);
    } else if ((frame->type == FRAME_DATA || frame->type == FRAME_EOF) && pod.phase == RESTORING) {
        restore(frame);
    }
}

/* Another hutch-cluster knows nothing of what the last one had asked for. */
static void begin_session(void)
{
    pod.session = pod.duct.lanes.sessions;
    probes_drop();
    if (pod.phase == RESTORING)
        end(NULL);
    else if (pod.phase == RUNNING)
        set_snapshot(0);
}

static bool is_stirred(void)
{
    return pod.duct.lanes.lane[LANE_CONTROL].received != pod.heard_at_tick;
}

static void tick(void)
{
    bool has_news = meter_tick(is_stirred());
    pod.next_tick = clock_steady_ms() + meter_interval(is_stirred());
    pod.heard_at_tick = pod.duct.lanes.lane[LANE_CONTROL].received;
    settle_stillness();
    if (!has_news || !duct_is_flushed(&pod.duct))
        return;
    AUTO_BUF struct buf m = {.max = KIB(1)};
    meter_put(&m);
    send_message(FRAME_REPLY, 0, &m);
}

static void keep_time(void)
{
    int64_t now = clock_steady_ms();
    if (pod.phase == WAITING && duct_is_up(&pod.duct))
        pod.deadline = now + POD_LONELY_MS;
    if (now >= pod.deadline)
        end(NULL);
    if (is_stirred() && pod.next_tick > now + meter_interval(true))
        pod.next_tick = now + meter_interval(true);
    if (pod.phase == RUNNING && now >= pod.next_tick)
        tick();
    int64_t until =
        pod.phase == RUNNING && pod.next_tick < pod.deadline ? pod.next_tick : pod.deadline;
    task_wake_in(&pod.task, until > now ? until - now : 0);
}

/* It is for hutch to dial again when a connection fails, so their errors do not matter here. */
static void pod_step(void *unused)
{
    (void)unused;
    struct err e;
    struct tls *connection = listener_step();
    if (connection)
        duct_attach(&pod.duct, &connection);
    duct_receive(&pod.duct, &e);
    if (pod.session != pod.duct.lanes.sessions)
        begin_session();
    for (struct frame frame; duct_next(&pod.duct, &frame) > 0;)
        if (pod.phase != ENDING)
            hear(&frame);
    if (box_check(&e) < 0)
        end(&e);
    if (pod.phase == RUNNING && pod.snapshot_stream)
        send_snapshot();
    keep_time();
    duct_send(&pod.duct, &e);
    /* hutch hangs up when it has read the last words. */
    if (pod.phase == ENDING && (!pod.duct.tls || clock_steady_ms() >= pod.deadline))
        loop_stop();
}

int serve(const struct tls_key *hutchs, uint64_t disk_limit, struct err *e)
{
    pod.limits.disk = disk_limit;
    pod.deadline = clock_steady_ms() + POD_LONELY_MS;
    if (box_prepare(&pod.task, e) < 0 || places_open(e) < 0)
        return -1;
    task_init(&pod.task, pod_step, NULL);
    duct_init(&pod.duct, false, &pod.task);
    if (listener_open(hutchs, &pod.task, e) < 0)
        return -1;
    task_wake(&pod.task);
    loop_run();
    *e = pod.failure;
    return e->kind ? -1 : 0;
}
