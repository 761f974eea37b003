#include "daemon/api/native/image_transfer.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/passport.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { PIECE_SIZE = 256 * 1024 };

struct image_transfer {
    struct image_work *work;
    int fd; /* until the archive has ended, or the helper wants no more of it */
    struct watch ready;
    struct buf piece;
    bool fresh; /* bytes have moved or the client has kept us waiting, so patience starts anew */
};

static void close_stream(struct image_transfer *t)
{
    watch_drop(&t->ready);
    fd_drop(&t->fd);
}

void image_transfer_release(void *transfer)
{
    struct image_transfer *t = transfer;
    if (!t)
        return;
    /* First, so that the helper does not take a cut for the archive's end. */
    image_work_release(t->work);
    close_stream(t);
    buf_free(&t->piece);
    free(t);
}

static struct image_transfer *start(struct exchange *x, enum image_job job, const char *snapshot,
                                    json_t *request, struct err *e)
{
    AUTO_JSON json_t *taken = request;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        err_sys(e, "reach the image helper");
        return NULL;
    }
    AUTO_FD int ours = pair[0], theirs = pair[1];
    struct task *task = &x->peer->task;
    struct image_work *work = image_work_start(job, (struct image_subject){.snapshot = snapshot},
                                               json_incref(taken), theirs, task, e);
    if (!work)
        return NULL;
    struct image_transfer *t = mem_zalloc(sizeof *t);
    *t = (struct image_transfer){.work = work, .fd = fd_take(&ours), .piece.max = PIECE_SIZE};
    fd_set_nonblocking(t->fd);
    watch_init(&t->ready, t->fd, job == IMAGE_EXPORT ? EV_READ : EV_WRITE, task);
    return t;
}

/* The helper is not to blame for the time that the client takes. */
static void await(struct image_transfer *t, bool helper)
{
    if (t->fd >= 0)
        watch_enable(&t->ready, helper);
    if (t->fresh || !helper)
        image_work_set_patience(t->work, helper ? IMAGE_PATIENCE_MS : 0);
    t->fresh = !helper;
}

struct image_transfer *image_transfer_export(struct exchange *x, const char *id, const char *name,
                                             const json_t *snapshot, struct err *e)
{
    const char *format = exchange_parameter(x, "format");
    bool whole = false;
    if (exchange_flag(x, "whole", &whole, e) < 0)
        return NULL;
    if (format && !text_list_has(slice_str("oci docker tar"), ' ', format)) {
        err_set(e, &ERR_INVALID, "the format must be oci, docker or tar");
        return NULL;
    }
    json_t *memory =
        !snapshot
            ? NULL
            : json_pack("{s:o,s:I}", "record", passport_make(snapshot), "layers_beneath",
                        (json_int_t)json_integer_at(json_object_get(snapshot, "image"), "layers"));
    return start(x, IMAGE_EXPORT, json_text_at(snapshot, "id", NULL),
                 json_pack("{s:s,s:s*,s:s,s:b,s:o*}", "id", id, "name", name, "format",
                           format ? format : "oci", "whole", whole, "memory", memory),
                 e);
}

int image_transfer_send(struct exchange *x, struct image_transfer *t, struct err *e)
{
    /* The head waits for the first bytes, so that an early failure is still a proper error. */
    while (t->fd >= 0 && exchange_has_room(x)) {
        ssize_t n = fd_read_into(t->fd, &t->piece, PIECE_SIZE);
        if (n < 0 && errno == EAGAIN)
            break;
        if (n < 0)
            return err_sys(e, "read from the image helper");
        if (n == 0) {
            close_stream(t);
            break;
        }
        exchange_start_stream(x, MEDIA_TAR);
        exchange_write(x, buf_slice(&t->piece));
        buf_consume(&t->piece, t->piece.len);
        t->fresh = true;
    }
    const json_t *result;
    int outcome = image_work_outcome(t->work, &result, e);
    if (outcome < 0 && x->responding)
        log_line("an export was cut short: %s", e->cause);
    if (outcome < 0)
        return -1;
    if (outcome == 0 || t->fd >= 0) {
        await(t, t->fd < 0 || exchange_has_room(x));
        return HANDLER_WAIT;
    }
    exchange_start_stream(x, MEDIA_TAR);
    return exchange_end_stream(x);
}

struct image_transfer *image_transfer_import(struct exchange *x, const char *snapshot,
                                             struct err *e)
{
    return start(x, IMAGE_IMPORT, snapshot, json_pack("{s:b}", "memory", snapshot != NULL), e);
}

/* What follows an archive's end is read and dropped, so that the client can finish. */
static int pass_body_on(struct exchange *x, struct image_transfer *t, struct err *e)
{
    for (;;) {
        if (t->fd >= 0 && fd_flush(t->fd, &t->piece) < 0)
            close_stream(t);
        if (t->fd < 0)
            buf_consume(&t->piece, t->piece.len);
        struct slice content;
        int status = t->piece.len ? 0 : exchange_read_body(x, &content, e);
        if (status <= 0)
            return status;
        buf_append(&t->piece, content.ptr, content.len);
        t->fresh = true;
    }
}

int image_transfer_receive(struct exchange *x, struct image_transfer *t, const json_t **image,
                           struct err *e)
{
    int outcome = image_work_outcome(t->work, image, e);
    if (outcome < 0 || pass_body_on(x, t, e) < 0)
        return -1;
    if (x->body.done && !t->piece.len)
        close_stream(t);
    await(t, t->piece.len || x->body.done);
    return x->body.done ? outcome : 0;
}
