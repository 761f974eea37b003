#include "cluster/answer.h"

#include "base/fd.h"
#include "base/packet.h"
#include "wire/launcher.h"
#include "wire/msg.h"

/* An empty packet would pass for a closed link. */
void answer_with(int *link_fd, struct slice fields)
{
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&m, LF_OP, 0);
    buf_append(&m, fields.ptr, fields.len);
    if (*link_fd >= 0)
        packet_send(*link_fd, buf_slice(&m), NULL);
    fd_drop(link_fd);
}

void answer_error(int *link_fd, const struct err *e)
{
    AUTO_BUF struct buf fields = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_err(&fields, e);
    answer_with(link_fd, buf_slice(&fields));
}
