#include "guest/file_call.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "guest/privilege.h"
#include "guest/project.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

const struct file_op *file_op_find(uint8_t op)
{
    static const struct file_op ops[] = {
        {GUEST_READ, .run = file_op_read},
        {GUEST_WRITE, .run = file_op_write, .takes_input = true},
        {GUEST_STAT, .run = file_op_stat},
        {GUEST_LIST, .run = file_op_list},
        {GUEST_MKDIR, .run = file_op_mkdir},
        {GUEST_MOVE, .run = file_op_move},
        {GUEST_REMOVE, .run = file_op_remove},
        {GUEST_PACK, .run = file_op_pack},
        {GUEST_UNPACK, .run = file_op_unpack, .takes_input = true},
        {GUEST_WATCH, .run = file_op_watch},
        {GUEST_PLACE, .run = file_op_place, .takes_input = true},
        {GUEST_SETTLE, .run = file_op_settle},
        {GUEST_FILL, .run = file_op_fill, .takes_input = true},
        {GUEST_CHANGES, .run = file_op_changes, .takes_input = true},
    };
    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        if (ops[i].op == op)
            return &ops[i];
    return NULL;
}

static int enter(struct file_call *call, const struct user *user, const char *cwd, struct err *e)
{
    prctl(PR_SET_NAME, "hutch-files", 0, 0, 0);
    /* Refused in a rootless box, where only a dumpable process may do it. */
    file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    if (privilege_become(user) < 0)
        return err_set(e, &ERR_IO, "cannot become %s: %m", user->name);
    call->cwd_errno = chdir(cwd) < 0 ? errno : 0;
    return file_call_get_path(call, GF_PATH, call->path, e);
}

void file_call_run(const struct file_op *op, int socket_fd, struct slice request,
                   const struct user *user, const char *cwd)
{
    struct file_call call = {
        .socket_fd = socket_fd,
        .request = request,
        .result.max = FRAME_MAX_DATA,
        .packet.max = FILE_CALL_MAX_PACKET,
    };
    struct err e;
    if (enter(&call, user, cwd, &e) < 0 || op->run(&call, &e) < 0) {
        buf_free(&call.result);
        msg_put_err(&call.result, &e);
    }
    file_call_packet(socket_fd, FRAME_CLOSE, buf_slice(&call.result));
    buf_free(&call.result);
    buf_free(&call.packet);
}

int file_call_packet(int socket_fd, enum frame_type type, struct slice payload)
{
    uint8_t type_byte = (uint8_t)type;
    struct iovec parts[] = {{&type_byte, 1}, {(void *)payload.ptr, payload.len}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    return TEMP_FAILURE_RETRY(sendmsg(socket_fd, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

int file_call_get_path(const struct file_call *call, uint8_t tag, char out[PATH_MAX], struct err *e)
{
    if (!msg_get_str(call->request, tag, out, PATH_MAX) || !out[0])
        return err_set(e, &ERR_INVALID, "a path is 1 to %d bytes, without NUL", PATH_MAX - 1);
    errno = call->cwd_errno;
    if (out[0] != '/' && errno)
        return err_file(e, "cannot look for %s in the box's working directory", out);
    return 0;
}

int file_call_send(struct file_call *call, enum frame_type type, struct slice payload,
                   struct err *e)
{
    if (file_call_packet(call->socket_fd, type, payload) < 0)
        return err_set(e, &ERR_IO, "cannot send from %s: %m", call->path);
    return 0;
}

int file_call_receive(struct file_call *call, struct slice *data, struct err *e)
{
    if (packet_receive(call->socket_fd, &call->packet, NULL) <= 0)
        return err_set(e, &ERR_IO, "the upload to %s was abandoned", call->path);
    *data = slice_of(call->packet.data + 1, call->packet.len - 1);
    return call->packet.data[0] == FRAME_DATA;
}

void file_call_describe(struct buf *m, const struct stat *st, int dir_fd, const char *name)
{
    msg_put_u64(m, GF_MODE, st->st_mode);
    msg_put_u64(m, GF_SIZE, (uint64_t)st->st_size);
    msg_put_u64(m, GF_MTIME,
                (uint64_t)st->st_mtim.tv_sec * 1000 + (uint64_t)st->st_mtim.tv_nsec / 1000000);
    msg_put_u64(m, GF_UID, st->st_uid);
    msg_put_u64(m, GF_GID, st->st_gid);
    char target[PATH_MAX];
    ssize_t len = S_ISLNK(st->st_mode) ? readlinkat(dir_fd, name, target, sizeof target) : -1;
    if (len >= 0)
        msg_put(m, GF_TARGET, slice_of(target, (size_t)len));
}
