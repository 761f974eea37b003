#include "daemon/core/projects/scan.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/projects/baselines.h"

int scan_open(struct scan *s, struct box *box, enum guest_op op, int fd, struct task *owner,
              struct err *e)
{
    /* Sparse files and hard links can make an archive far larger than the disk it came from. */
    *s = (struct scan){.fd = fd, .most = 2 * box_limit(box, "disk")};
    if (fd < 0)
        return -1;
    AUTO_BUF struct buf fields = {.max = 128};
    msg_put_str(&fields, GF_PATH, GUEST_PROJECT_DIR);
    msg_put_u64(&fields, GF_LIMIT, box_limit(box, "disk"));
    msg_put_u64(&fields, GF_UNLOCK, box->reason != NULL);
    if (op == GUEST_CHANGES && box_has_setting(box, "root"))
        msg_put_str(&fields, GF_USER, "root");
    s->stream = op == GUEST_FILL || box->reason
                    ? stream_open(box->channel, op, buf_slice(&fields), owner, e)
                    : box_open_thawed(box, op, buf_slice(&fields), owner, e);
    return s->stream ? 0 : -1;
}

int scan_open_changes(struct scan *s, struct box *box, struct task *owner, struct err *e)
{
    int fd = baseline_open_manifest(json_text_at(box->settings, "project", ""), e);
    return scan_open(s, box, GUEST_CHANGES, fd, owner, e);
}

int scan_feed(struct scan *s, struct err *e)
{
    AUTO_BUF struct buf piece = {.max = FRAME_MAX_DATA};
    while (s->fd >= 0 && !s->stream->closed && stream_has_room(s->stream)) {
        ssize_t n = fd_read_into(s->fd, &piece, piece.max);
        if (n < 0)
            return err_sys(e, "read the project from HUTCH_HOME");
        if (n == 0) {
            stream_send_eof(s->stream);
            fd_drop(&s->fd);
        } else {
            stream_send(s->stream, buf_slice(&piece));
            buf_consume(&piece, piece.len);
        }
    }
    return 0;
}

int scan_count(struct scan *s, size_t len, struct err *e)
{
    s->received += len;
    if (s->received <= s->most)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "the changes are more than %s, twice the box's disk",
            units_size(s->most).text);
    return err_remedy(e, "In the box, remove huge sparse files, or name them in .gitignore.");
}

void scan_close(struct scan *s)
{
    stream_release(&s->stream);
    fd_drop(&s->fd);
}
