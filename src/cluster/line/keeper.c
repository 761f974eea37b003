/* A box's link to the daemon, which is told only what we have put together ourselves. */
#include "cluster/line/parts.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/text.h"
#include "cluster/answer.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The daemon stores what has changed, so a pod may not tell it as often as it likes. */
enum { NEWS_INTERVAL_MS = 500, REQUESTS_PER_TURN = 64 };

static const uint64_t LARGEST_FIGURE = UINT64_C(1) << 53;

void keeper_init(struct keeper *k)
{
    *k = (struct keeper){.link.fd = -1, .channels = {-1, -1}};
}

static void close_link(struct keeper *k)
{
    int fd = tether_release(&k->link);
    fd_drop(&fd);
}

static void take_usage(struct keeper *k, struct slice message)
{
    for (size_t i = 0; i < USAGE_FIGURES; i++)
        k->usage[i] = min_u64(msg_get_u64(message, (uint8_t)(LF_USED_MEMORY + i), k->usage[i]),
                              LARGEST_FIGURE);
}

static void put_usage(const struct keeper *k, struct buf *m)
{
    for (size_t i = 0; i < USAGE_FIGURES; i++)
        msg_put_u64(m, (uint8_t)(LF_USED_MEMORY + i), k->usage[i]);
}

/* Never waits: a daemon that does not read learns the same from a later message. */
static void send_usage(struct keeper *k, bool asked)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_OP, KEEPER_USAGE);
    msg_put_u64(&m, LF_ASKED, asked);
    put_usage(k, &m);
    if (k->link.fd >= 0 && !k->ready_stream)
        packet_send(k->link.fd, buf_slice(&m), NULL);
    k->has_news = false;
    k->news_due = clock_steady_ms() + NEWS_INTERVAL_MS;
}

static int make_channels(struct line *line, struct err *e)
{
    for (size_t lane = 0; lane < DUCT_CHANNELS && line->keeper.channels[lane] < 0; lane++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return err_sys(e, "make the box's channels");
        duct_tap(&line->duct, lane, pair[0]);
        line->keeper.channels[lane] = pair[1];
    }
    return 0;
}

static void put_enforced(const struct keeper *k, struct slice told, struct buf *m)
{
    bool gvisor = msg_get_u64(told, PF_GVISOR, 0);
    AUTO_JSON json_t *enforced =
        json_pack("{s:s*,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s}", "kernel", gvisor ? "gvisor" : NULL,
                  "cpus", "cgroup", "memory", "cgroup", "pids", gvisor ? "rlimit" : "polled",
                  "disk", k->disk_in_memory ? "quota" : "polled", "storage",
                  storage_kind_name(k->disk_in_memory ? STORAGE_MEMORY : STORAGE_DIRECTORY), "usr",
                  "read-only", "network", "listeners", "seccomp",
                  msg_get_u64(told, PF_FILTERED, 0) ? "allow-list" : "runtime-default");
    json_object_update(enforced, k->enforced);
    AUTO_BUF struct buf text = {.max = KIB(8)};
    json_write(&text, enforced);
    msg_put(m, CF_ENFORCED, buf_slice(&text));
}

static bool is_text(struct slice s)
{
    return s.len && !memchr(s.ptr, 0, s.len) && text_is_utf8(s);
}

static void put_image(struct slice told, struct buf *m)
{
    struct slice cwd = msg_get(told, PF_WORKDIR);
    if (is_text(cwd) && cwd.ptr[0] == '/' && cwd.len < PATH_MAX)
        msg_put(m, CF_WORKDIR, cwd);
    for (struct slice entry; msg_next(&told, LF_ENV, &entry);)
        if (is_text(entry) && entry.ptr[0] != '=' && memchr(entry.ptr, '=', entry.len))
            msg_put(m, LF_ENV, entry);
}

static int send_ready(struct line *line, struct slice told, struct err *e)
{
    struct keeper *k = &line->keeper;
    if (line_get_error(told, e) < 0 || make_channels(line, e) < 0)
        return -1;
    if (k->needs_gvisor && !msg_get_u64(told, PF_GVISOR, 0)) {
        err_set(e, &ERR_UNSUPPORTED,
                "the RuntimeClass for gvisor did not run the pod under gVisor");
        return err_remedy(e, "Check kubernetes.isolation.gvisor.runtime_class, and its handler.");
    }
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&m, LF_OP, KEEPER_READY);
    msg_put_u64(&m, LF_STORAGE, k->disk_in_memory ? STORAGE_MEMORY : STORAGE_DIRECTORY);
    msg_put_u64(&m, LF_PAUSED, msg_get_u64(told, LF_PAUSED, 0) != 0);
    take_usage(k, told);
    put_usage(k, &m);
    put_enforced(k, told, &m);
    put_image(told, &m);
    if (m.overflowed)
        return err_set(e, &ERR_GUEST, "the box's pod has too much to say of its image");
    if (k->link.fd >= 0)
        packet_send(k->link.fd, buf_slice(&m),
                    &(struct packet_fds){{k->channels[0], k->channels[1]}, DUCT_CHANNELS});
    k->ready_stream = 0;
    k->was_ready = true;
    replay_drop(&k->files);
    task_wake(line->owner);
    return 0;
}

void keeper_hear(struct line *line, const struct frame *frame)
{
    struct keeper *k = &line->keeper;
    struct err e;
    if (frame->stream == 0 && (frame->type == FRAME_REPLY || frame->type == FRAME_CLOSE)) {
        take_usage(k, frame->payload);
        k->has_news = true;
    } else if (frame->type != FRAME_CLOSE) {
        return;
    } else if (frame->stream == k->sample_stream) {
        k->sample_stream = 0;
        take_usage(k, frame->payload);
        send_usage(k, true);
    } else if (frame->stream == k->ready_stream && send_ready(line, frame->payload, &e) < 0) {
        line_lose(line, &e);
    }
}

static void hear_daemon(struct line *line)
{
    struct keeper *k = &line->keeper;
    AUTO_BUF struct buf m = {.max = KIB(1)};
    for (int i = 0; i < REQUESTS_PER_TURN && k->link.readable.ready; i++) {
        ssize_t n = packet_receive(k->link.fd, &m, NULL);
        k->link.readable.ready = n > 0;
        if (n == 0 || (n < 0 && errno != EAGAIN))
            close_link(k);
        uint64_t op = n > 0 ? msg_get_u64(buf_slice(&m), LF_OP, 0) : 0;
        if (op == KEEPER_RENEW)
            k->deadline = (int64_t)min_u64(msg_get_u64(buf_slice(&m), LF_DEADLINE, 0), INT64_MAX);
        if (op == KEEPER_KILL_TREE)
            line_ask(line, POD_KILL_TREE, &m);
        k->must_renew |= op == KEEPER_RENEW;
        k->must_sample |= op == KEEPER_SAMPLE;
    }
}

static void put_time_left(const struct keeper *k, struct buf *m)
{
    int64_t left = k->deadline - clock_wall_ms();
    msg_put_u64(m, PF_TIME_LEFT, left > 0 ? (uint64_t)left : 0);
}

static int send_files(struct line *line, struct err *e)
{
    struct keeper *k = &line->keeper;
    for (struct frame frame; k->files && duct_has_room(&line->duct);) {
        if (replay_next(k->files, &frame, e) < 0)
            return -1;
        frame.stream = k->ready_stream;
        duct_put(&line->duct, frame);
        if (frame.type == FRAME_EOF)
            replay_drop(&k->files);
    }
    return 0;
}

int64_t keeper_step(struct line *line)
{
    struct keeper *k = &line->keeper;
    struct err e;
    hear_daemon(line);
    if (k->must_renew && line->state == LINE_UP) {
        AUTO_BUF struct buf m = {.max = 64};
        put_time_left(k, &m);
        line_ask(line, POD_RENEW, &m);
        k->must_renew = false;
    }
    if (k->must_sample && !k->sample_stream) {
        k->sample_stream = line_ask(line, POD_SAMPLE, NULL);
        k->must_sample = false;
    }
    if (send_files(line, &e) < 0) {
        line_lose(line, &e);
        return -1;
    }
    /* The pod keeps the deadline too. This is for one that will not, or cannot be reached. */
    int64_t time_left = k->deadline ? k->deadline - clock_wall_ms() : -1;
    if (k->deadline && time_left <= 0) {
        line_expire(line);
        return -1;
    }
    int64_t until_news = k->news_due - clock_steady_ms();
    if (k->has_news && until_news <= 0)
        send_usage(k, false);
    return (int64_t)min_u64((uint64_t)time_left, k->has_news ? (uint64_t)until_news : UINT64_MAX);
}

void keeper_end(struct line *line, const struct err *why)
{
    struct keeper *k = &line->keeper;
    if (k->ready_stream) {
        int fd = tether_release(&k->link);
        answer_error(&fd, &line->trouble);
    }
    send_usage(k, false);
    if (why && k->link.fd >= 0) {
        AUTO_BUF struct buf m = {.max = KIB(2)};
        msg_put_u64(&m, LF_OP, KEEPER_LOST);
        msg_put_err(&m, why);
        packet_send(k->link.fd, buf_slice(&m), NULL);
    }
    close_link(k);
    for (size_t lane = 0; lane < DUCT_CHANNELS; lane++)
        fd_drop(&k->channels[lane]);
    replay_drop(&k->files);
    json_decrefp(&k->enforced);
}

static bool take_link(struct line *line, const char *box, struct line_facts facts, int link_fd)
{
    struct keeper *k = &line->keeper;
    if (line->state == LINE_ENDED) {
        answer_error(&link_fd, &line->trouble);
        return false;
    }
    close_link(k);
    tether_hold(&k->link, link_fd, &line->task);
    snprintf(k->box, sizeof k->box, "%s", box);
    json_decref(k->enforced);
    k->enforced = json_deep_copy(facts.enforced);
    /* What the last daemon had asked for is no answer for this one. */
    k->sample_stream = 0;
    k->must_sample = false;
    return true;
}

void line_start(struct line *line, const struct launch_spec *spec, struct line_facts facts,
                int link_fd)
{
    struct keeper *k = &line->keeper;
    struct err e;
    if (line->state != LINE_ENDED && spec->origin != ORIGIN_EMPTY &&
        !(k->files = replay_open(spec->snapshot, line->disk_limit, &e)))
        line_lose(line, &e);
    if (!take_link(line, spec->id, facts, link_fd))
        return;
    k->deadline = spec->deadline;
    k->needs_gvisor = facts.needs_gvisor;
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_str(&m, LF_BOX, k->box);
    put_time_left(k, &m);
    msg_put_u64(&m, LF_PIDS, spec->limits.pids);
    msg_put_u64(&m, LF_DISK_IN_MEMORY, k->disk_in_memory);
    msg_put_u64(&m, PF_WITH_FILES, k->files != NULL);
    k->ready_stream = line_ask(line, POD_START, &m);
}

void line_adopt(struct line *line, const char *box, struct line_facts facts, int link_fd)
{
    struct keeper *k = &line->keeper;
    /* One that is being asked already will answer this link. */
    if (!take_link(line, box, facts, link_fd) || k->ready_stream)
        return;
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_str(&m, LF_BOX, k->box);
    k->ready_stream = line_ask(line, POD_ADOPT, &m);
}

bool line_has_box(const struct line *line)
{
    return line->keeper.was_ready;
}
