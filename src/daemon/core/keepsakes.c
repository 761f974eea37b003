#include "daemon/core/keepsakes.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/events.h"
#include "daemon/core/projects/projects.h"
#include "daemon/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUT_DIR "out"

static const uint64_t LEAST_PROGRESS = KIB(256);

struct keepsake {
    struct box *box;
    struct project_saving *changes; /* while these are fetched, which precedes /out */
    struct stream *stream;
    int archive_fd; /* -1 when it is output that is fetched */
    struct buf output[2];
    uint64_t received, received_before;
    bool heard;
};

static char *archive_path(const struct box *box)
{
    return mem_format(OUT_DIR "/%s.tar", box->id);
}

static struct keepsake *keepsake_new(struct box *box)
{
    struct keepsake *k = mem_zalloc(sizeof *k);
    *k = (struct keepsake){.box = box, .archive_fd = -1};
    k->output[0].max = k->output[1].max = GUEST_KEPT_OUTPUT;
    return k;
}

struct keepsake *keepsake_fetch_output(struct box *box, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_u64(&fields, GF_PROCESS, BOX_MAIN_PROCESS);
    struct keepsake *k = keepsake_new(box);
    k->stream = stream_open(box->channel, GUEST_OUTPUT, buf_slice(&fields), &box->task, e);
    if (!k->stream)
        keepsake_drop(&k);
    return k;
}

static int ask_for_out(struct keepsake *k, struct err *e)
{
    AUTO_FREE char *path = archive_path(k->box);
    k->archive_fd = mkdir(OUT_DIR, 0700) < 0 && errno != EEXIST
                        ? -1
                        : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (k->archive_fd < 0)
        return err_sys(e, "make a file for it");
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_str(&fields, GF_PATH, "/out");
    msg_put_u64(&fields, GF_UNLOCK, true);
    if (box_has_setting(k->box, "root"))
        msg_put_str(&fields, GF_USER, "root");
    k->stream = stream_open(k->box->channel, GUEST_PACK, buf_slice(&fields), &k->box->task, e);
    return k->stream ? 0 : -1;
}

struct keepsake *keepsake_fetch_out(struct box *box, struct err *e)
{
    struct keepsake *k = keepsake_new(box);
    if (project_is_unsaved(box)) {
        k->changes = project_saving_begin(box);
        task_wake(&box->task);
    } else if (ask_for_out(k, e) < 0) {
        keepsake_drop(&k);
    }
    return k;
}

static int step_changes(struct keepsake *k, struct err *e)
{
    /* Looking through a large tree may find little to send, so any sign of life counts. */
    int outcome = project_saving_step(k->changes, &k->heard, e);
    if (outcome <= 0)
        return outcome;
    project_saving_drop(&k->changes);
    if (k->box->out != OUT_PENDING || k->box->forgotten)
        return 1;
    return ask_for_out(k, e);
}

static int accept_data(struct keepsake *k, struct frame data, struct err *e)
{
    k->received += data.payload.len;
    if (k->archive_fd < 0) {
        if (data.lane > GUEST_LANE_STDERR ||
            !buf_append(&k->output[data.lane], data.payload.ptr, data.payload.len))
            return err_set(e, &ERR_GUEST, "the guest sent more output than it can have kept");
        return 0;
    }
    /* Sparse files and hard links can make an archive far larger than the disk it came from. */
    uint64_t most = 2 * box_limit(k->box, "disk");
    if (k->received > most)
        return err_set(e, &ERR_TOO_LARGE, "it is more than %s, twice the box's disk",
                       units_size(most).text);
    if (fd_write_all(k->archive_fd, data.payload.ptr, data.payload.len) < 0)
        return err_sys(e, "write it to HUTCH_HOME");
    return 0;
}

static void keep_output(const struct keepsake *k)
{
    static const uint8_t start_tags[] = {GF_STDOUT_AT, GF_STDERR_AT};
    for (int lane = 0; lane < 2; lane++)
        store_put_output(k->box->id, lane,
                         msg_get_u64(buf_slice(&k->stream->reply), start_tags[lane], 0) & INT64_MAX,
                         buf_slice(&k->output[lane]));
}

int keepsake_step(struct keepsake *k, struct err *e)
{
    if (k->changes)
        return step_changes(k, e);
    for (struct frame data; stream_peek(k->stream, &data); stream_pop(k->stream))
        if (accept_data(k, data, e) < 0)
            return -1;
    int outcome = stream_outcome(k->stream, e);
    if (k->archive_fd < 0) {
        if (outcome > 0)
            keep_output(k);
        return outcome;
    }
    bool missing = outcome < 0 && !k->stream->replied && e->kind == &ERR_NOT_FOUND;
    if (outcome <= 0 && !missing)
        return outcome;
    bool empty = missing || msg_get_u64(buf_slice(&k->stream->result), GF_SIZE, 1) == 0;
    k->box->out = empty ? OUT_NONE : OUT_READY;
    return 1;
}

bool keepsake_has_progressed(struct keepsake *k)
{
    bool progressed = k->heard || k->received - k->received_before >= LEAST_PROGRESS;
    k->heard = false;
    k->received_before = k->received;
    return progressed;
}

void keepsake_drop(struct keepsake **pointer)
{
    struct keepsake *k = *pointer;
    *pointer = NULL;
    if (!k)
        return;
    if (k->archive_fd >= 0 && k->box->out != OUT_READY)
        keepsake_remove_out(k->box);
    fd_drop(&k->archive_fd);
    project_saving_drop(&k->changes);
    stream_release(&k->stream);
    buf_free(&k->output[0]);
    buf_free(&k->output[1]);
    free(k);
}

static int check_ready(const struct box *box, struct err *e)
{
    static const char *const problems[] = {
        [OUT_NONE] = "kept no /out",
        [OUT_PENDING] = "has not ended, so its /out is not ready",
        [OUT_COLLECTED] = "has had its /out collected",
        [OUT_LOST] = "lost its /out",
    };
    if (box->out == OUT_READY)
        return 0;
    return err_set(e, &ERR_CONFLICT, "box %s %s", box->id, problems[box->out]);
}

int keepsake_open_out(const struct box *box, struct err *e)
{
    if (check_ready(box, e) < 0)
        return -1;
    AUTO_FREE char *path = archive_path(box);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? err_sys(e, "open the box's saved /out") : fd;
}

int keepsake_collect_out(struct box *box, struct err *e)
{
    if (box->out == OUT_COLLECTED)
        return 0;
    if (check_ready(box, e) < 0)
        return -1;
    box->out = OUT_COLLECTED;
    box_save(box);
    events_add(box, "out.collected", SOURCE_HOST, json_object());
    if (store_commit(e) < 0)
        return -1;
    keepsake_remove_out(box);
    return 0;
}

void keepsake_remove_out(const struct box *box)
{
    AUTO_FREE char *path = archive_path(box);
    unlink(path);
}
