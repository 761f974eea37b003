/* The file operations that carry content: READ, WRITE, PACK and UNPACK. */
#include "guest/file_call.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/path.h"
#include "tree/atomic_file.h"
#include "tree/pack.h"
#include "tree/unpack.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int require_regular(const struct stat *st, const char *path, struct err *e)
{
    if (S_ISREG(st->st_mode))
        return 0;
    return err_set(e, &ERR_NOT_FILE, "%s is %s", path,
                   S_ISDIR(st->st_mode) ? "a directory" : "not a regular file");
}

int file_op_read(struct file_call *call, struct err *e)
{
    AUTO_FD int fd = open(call->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return err_file(e, "cannot read %s", call->path);
    if (require_regular(&st, call->path, e) < 0)
        return -1;
    uint64_t at = min_u64(msg_get_u64(call->request, GF_OFFSET, 0), INT64_MAX);
    /* A file that grows is read as far as it went; those in /proc have no size. */
    uint64_t end = st.st_size ? (uint64_t)st.st_size : INT64_MAX;
    if (at && at < end && lseek(fd, (off_t)at, SEEK_SET) < 0)
        return err_file(e, "cannot seek in %s", call->path);
    AUTO_BUF struct buf data = {.max = FRAME_MAX_DATA};
    file_call_describe(&data, &st, fd, "");
    if (file_call_send(call, FRAME_REPLY, buf_slice(&data), e) < 0)
        return -1;
    for (; at < end; at += data.len) {
        buf_consume(&data, data.len);
        ssize_t n = fd_read_into(fd, &data, end - at);
        if (n <= 0)
            return n < 0 ? err_file(e, "cannot read %s", call->path) : 0;
        if (file_call_send(call, FRAME_DATA, buf_slice(&data), e) < 0)
            return -1;
    }
    return 0;
}

/* Fills *old with what a write replaces, or with what a new file gets. */
static int inspect_destination(const char *path, struct stat *old, struct err *e)
{
    if (stat(path, old) < 0) {
        *old = (struct stat){.st_mode = 0644, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
        if (errno != ENOENT)
            return err_file(e, "cannot write %s", path);
        if (path[strlen(path) - 1] == '/')
            return err_set(e, &ERR_NOT_FILE, "%s names a directory", path);
        return 0;
    }
    if (require_regular(old, path, e) < 0)
        return -1;
    /* The rename would need only the directory's permission. */
    if (old->st_uid != getuid() && access(path, W_OK) < 0)
        return err_file(e, "cannot write %s", path);
    return 0;
}

static int receive_into(struct file_call *call, int fd, struct err *e)
{
    struct slice data;
    int status;
    while ((status = file_call_receive(call, &data, e)) > 0)
        if (fd_write_all(fd, data.ptr, data.len) < 0)
            return err_file(e, "cannot write %s", call->path);
    return status;
}

int file_op_write(struct file_call *call, struct err *e)
{
    struct stat st;
    struct path_parts parts;
    if (path_follow_links(call->path, e) < 0 || inspect_destination(call->path, &st, e) < 0 ||
        path_split(call->path, &parts, e) < 0 || path_make_directories(parts.parent, e) < 0)
        return -1;
    AUTO_FD int dir_fd = open(parts.parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return err_file(e, "cannot write %s", call->path);
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, dir_fd, call->path, e) < 0 ||
        file_call_set_xattrs(call, file.fd, e) < 0 || receive_into(call, file.fd, e) < 0)
        return -1;
    /* Root's edit leaves a file with its owner. */
    if (getuid() == 0 && fchown(file.fd, st.st_uid, st.st_gid) < 0 && errno != EINVAL)
        return err_file(e, "cannot keep the owner of %s", call->path);
    mode_t mode = (mode_t)msg_get_u64(call->request, GF_MODE, st.st_mode) & 0777;
    if (atomic_file_commit(&file, parts.name, mode, call->path, e) < 0)
        return -1;
    if (fstat(file.fd, &st) < 0 && fstatat(dir_fd, parts.name, &st, 0) < 0)
        return err_file(e, "cannot inspect %s", call->path);
    file_call_describe(&call->result, &st, dir_fd, parts.name);
    return 0;
}

static int send_archive(struct file_call *call, struct pack *pack, struct err *e)
{
    AUTO_FREE uint8_t *data = mem_zalloc(FRAME_MAX_DATA);
    if (file_call_send(call, FRAME_REPLY, slice_str(""), e) < 0)
        return -1;
    for (;;) {
        size_t len;
        if (pack_read(pack, data, FRAME_MAX_DATA, &len, e) < 0)
            return -1;
        if (len == 0)
            return 0;
        if (file_call_send(call, FRAME_DATA, slice_of(data, len), e) < 0)
            return -1;
    }
}

int file_op_pack(struct file_call *call, struct err *e)
{
    bool unlock = msg_get_u64(call->request, GF_UNLOCK, 0) != 0;
    if (unlock)
        pack_unlock(AT_FDCWD, call->path);
    AUTO_FD int dir_fd = open(call->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return err_file(e, "cannot read the directory %s", call->path);
    struct pack *pack = pack_new(dir_fd);
    if (unlock)
        pack_set_unlocking(pack);
    int status = send_archive(call, pack, e);
    msg_put_u64(&call->result, GF_SIZE, pack_entries(pack));
    pack_free(pack);
    return status;
}

static int receive_archive(struct file_call *call, struct unpack *unpack, struct err *e)
{
    struct slice data;
    int status;
    while ((status = file_call_receive(call, &data, e)) > 0)
        if (unpack_write(unpack, data, e) < 0)
            return -1;
    return status < 0 ? -1 : unpack_finish(unpack, e);
}

int file_op_unpack(struct file_call *call, struct err *e)
{
    if (path_make_directories(call->path, e) < 0)
        return -1;
    AUTO_FD int dir_fd = open(call->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return err_file(e, "cannot open the directory %s", call->path);
    struct unpack *unpack = unpack_new(dir_fd);
    int status = receive_archive(call, unpack, e);
    unpack_free(unpack);
    return status;
}
