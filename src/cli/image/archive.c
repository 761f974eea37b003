#include "cli/image/archive.h"

#include "base/fd.h"
#include "cli/daemon.h"
#include "cli/path.h"
#include "cli/print.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 256 * 1024 };

/* `shown` is NULL for stdout. */
static int receive(struct conn *conn, const struct buf *url, int fd, const char *shown,
                   struct err *e)
{
    if (conn_request(conn, &(struct request){.method = "GET", .url = url}, e) < 0)
        return -1;
    struct slice bytes;
    int more;
    while ((more = conn_read(conn, &bytes, e)) > 0) {
        if (fd_write_all(fd, bytes.ptr, bytes.len) == 0)
            continue;
        if (!shown)
            return print_failed(e);
        err_file(e, "cannot write %s", shown);
        return e->kind == &ERR_DISK_FULL
                   ? err_remedy(e, "Free some space on this machine, or export to another disk.")
                   : -1;
    }
    if (more == 0 || e->kind != &ERR_DAEMON_LOST)
        return more;
    err_set(e, &ERR_IO, "the export was cut short");
    return err_remedy(e, "Read daemon.log in HUTCH_HOME for the cause, then try again.");
}

static int download_to_file(struct conn *conn, const struct buf *url, const char *path,
                            struct err *e)
{
    /* Replacing anything else could cost root its /dev/null or /dev/stdout. */
    struct stat st;
    if (path[strlen(path) - 1] == '/' || !path_name(path).len ||
        (lstat(path, &st) == 0 && !S_ISREG(st.st_mode))) {
        err_set(e, &ERR_NOT_FILE, "%s is not a regular file, so it is not replaced", path);
        return err_remedy(e, "Give another path, or `-` for stdout.");
    }
    AUTO_FREE char *parent = path_parent(path), *name = slice_dup(path_name(path));
    AUTO_FD int dir_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return err_file(e, "cannot write into %s", parent);
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, dir_fd, path, e) < 0 || receive(conn, url, file.fd, path, e) < 0)
        return -1;
    if (fdatasync(file.fd) < 0)
        return err_file(e, "cannot write %s", path);
    mode_t mask = umask(0);
    umask(mask);
    return atomic_file_commit(&file, name, 0666 & ~mask, path, e);
}

int archive_download(struct conn *conn, const struct buf *url, const char *path, struct err *e)
{
    if (path && !*path)
        return err_set(e, &ERR_USAGE, "the file's name is empty");
    if (path && strcmp(path, "-") != 0)
        return download_to_file(conn, url, path, e);
    if (!isatty(STDOUT_FILENO))
        return receive(conn, url, STDOUT_FILENO, NULL, e);
    err_set(e, &ERR_USAGE, "an archive is not written to a terminal");
    return err_remedy(e, "Name a file, or redirect the output.");
}

static int send_file(struct conn *conn, int fd, const char *shown, struct err *e)
{
    AUTO_BUF struct buf piece = {.max = PIECE_SIZE};
    for (;;) {
        /* A refusal should not have to wait for input that may never come. */
        struct pollfd ready[] = {{.fd = fd, .events = POLLIN}, {.fd = conn->fd, .events = POLLIN}};
        if (poll(ready, ARRAY_LEN(ready), -1) > 0 && ready[1].revents)
            return 0;
        ssize_t n = fd_read_into(fd, &piece, PIECE_SIZE);
        if (n < 0 && errno == EAGAIN)
            continue;
        if (n < 0)
            return err_file(e, "cannot read %s", shown);
        if (!conn_send_chunk(conn, buf_slice(&piece)) || n == 0)
            return 0;
        buf_consume(&piece, piece.len);
    }
}

static int open_archive(const char *path, struct err *e)
{
    bool is_stdin = strcmp(path, "-") == 0;
    AUTO_FD int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return err_file(e, "cannot open %s", path);
    if (S_ISDIR(st.st_mode)) {
        err_set(e, &ERR_NOT_FILE, "%s is a directory", path);
        return err_remedy(e,
                          "Pipe it in as an archive: tar -C DIR -c . | hutch image import - NAME");
    }
    if (!isatty(fd))
        return fd_take(&fd);
    err_set(e, &ERR_USAGE, "an archive is not read from a terminal");
    return err_remedy(e, "Name a file, or pipe one in.");
}

json_t *archive_upload(struct conn *conn, const struct buf *url, const char *path, struct err *e)
{
    AUTO_FD int fd = open_archive(path, e);
    const struct request request = {
        .method = "POST", .url = url, .content_type = "application/x-tar", .chunked = true};
    if (fd < 0 || conn_send(conn, &request, e) < 0)
        return NULL;
    if (send_file(conn, fd, path, e) < 0) {
        conn_close(conn); /* without the last chunk, so the daemon discards it */
        return NULL;
    }
    return conn_await(conn, e) < 0 ? NULL : conn_read_json(conn, e);
}
