#include "cli/copy.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/api.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/terminal.h"
#include "tree/atomic_file.h"
#include "tree/pack.h"
#include "tree/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 256 * 1024 };

/* Yields a file's bytes, or a tree as a tar archive. */
struct source {
    const struct place *place;
    struct conn conn;
    int fd;
    struct pack *pack;
    struct buf piece;
    bool was_read;
};

static bool is_remote(const struct place *place)
{
    return place->side == PLACE_BOX || place->side == PLACE_DRIVE;
}

static bool is_tree(const struct source *source)
{
    return source->place->type == PLACE_DIRECTORY;
}

static const char *route_for(const struct source *source)
{
    return is_tree(source) ? "/files/tree" : "/files";
}

static int source_open(struct source *s, struct err *e)
{
    if (is_remote(s->place)) {
        AUTO_BUF struct buf url = place_url(s->place, route_for(s));
        return conn_request(&s->conn, &(struct request){.method = "GET", .url = &url}, e);
    }
    s->fd = s->place->side == PLACE_STDIO
                ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                : open(s->place->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (s->fd < 0)
        return err_file(e, "cannot open %s", s->place->path);
    s->pack = is_tree(s) ? pack_new(s->fd) : NULL;
    return 0;
}

/* 1 with bytes that are valid until the next call, 0 at the end, or -1. */
static int source_read(struct source *s, struct slice *bytes, struct err *e)
{
    if (is_remote(s->place)) {
        int more = conn_read(&s->conn, bytes, e);
        s->was_read = s->was_read || more > 0;
        return more;
    }
    s->was_read = true;
    buf_consume(&s->piece, s->piece.len);
    if (s->pack &&
        pack_read(s->pack, buf_reserve(&s->piece, PIECE_SIZE), PIECE_SIZE, &s->piece.len, e) < 0)
        return -1;
    while (!s->pack && fd_read_into(s->fd, &s->piece, PIECE_SIZE) < 0) {
        if (errno != EAGAIN)
            return err_file(e, "cannot read %s", s->place->path);
        poll(&(struct pollfd){.fd = s->fd, .events = POLLIN}, 1, -1);
    }
    *bytes = buf_slice(&s->piece);
    return bytes->len > 0;
}

static void source_close(struct source *s)
{
    conn_close(&s->conn);
    pack_free(s->pack);
    fd_drop(&s->fd);
    buf_free(&s->piece);
}

static int upload(struct source *source, const struct place *to, struct err *e)
{
    AUTO_CONN struct conn conn = CONN_INIT;
    AUTO_BUF struct buf url = place_url(to, route_for(source));
    AUTO_FREE char *mode = mem_format("%04o", source->place->mode);
    if (to->side == PLACE_BOX && !is_tree(source) && source->place->side != PLACE_STDIO)
        api_query(&url, "mode", mode);
    const struct request request = {.method = "PUT",
                                    .url = &url,
                                    .content_type = is_tree(source) ? "application/x-tar"
                                                                    : "application/octet-stream",
                                    .chunked = true};
    if (conn_send(&conn, &request, e) < 0)
        return -1;
    for (int more = 1; more;) {
        struct slice bytes = {0};
        more = source_read(source, &bytes, e);
        if (more < 0)
            return -1; /* without the last chunk, so the box discards the file */
        if (!conn_send_chunk(&conn, more ? bytes : slice_str("")))
            break;
    }
    if (conn_await(&conn, e) < 0)
        return -1;
    return !to->written || (*to->written = conn_read_json(&conn, e)) ? 0 : -1;
}

static int write_to_stdout(struct source *source, struct err *e)
{
    struct slice bytes = {0};
    int more;
    while ((more = source_read(source, &bytes, e)) > 0)
        if (terminal_write(STDOUT_FILENO, bytes, e) < 0)
            return -1;
    return more;
}

/* Replacing a name is right for files and links, but root would lose /dev/null or /dev/stdout. */
static int check_replaceable(int dir_fd, const char *name, const char *shown, struct err *e)
{
    struct stat st, directory, dev;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISREG(st.st_mode))
        return 0;
    bool in_dev = fstat(dir_fd, &directory) == 0 && stat("/dev", &dev) == 0 &&
                  directory.st_dev == dev.st_dev && directory.st_ino == dev.st_ino;
    if (S_ISLNK(st.st_mode) && !in_dev)
        return 0;
    err_set(e, &ERR_NOT_FILE, "%s is not a regular file, so it is not replaced", shown);
    return err_remedy(e, "Give another path, or `-` for stdout.");
}

static mode_t current_umask(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return mask;
}

static int write_host_file(struct source *source, int dir_fd, const char *name, const char *shown,
                           struct err *e)
{
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (check_replaceable(dir_fd, name, shown, e) < 0 ||
        atomic_file_begin(&file, dir_fd, shown, e) < 0)
        return -1;
    struct slice bytes = {0};
    int more;
    while ((more = source_read(source, &bytes, e)) > 0)
        if (fd_write_all(file.fd, bytes.ptr, bytes.len) < 0)
            return err_file(e, "cannot write %s", shown);
    if (more < 0)
        return -1;
    return atomic_file_commit(&file, name, source->place->mode & ~current_umask(), shown, e);
}

static int unpack_all(struct source *source, struct unpack *unpack, struct err *e)
{
    struct slice bytes = {0};
    int more;
    while ((more = source_read(source, &bytes, e)) > 0)
        if (unpack_write(unpack, bytes, e) < 0)
            return -1;
    if (more < 0 || unpack_finish(unpack, e) < 0)
        return -1;
    if (unpack_skipped(unpack))
        print_note("left out %" PRIu64 " special files", unpack_skipped(unpack));
    return 0;
}

static int write_host_tree(struct source *source, int parent_fd, const char *name,
                           const char *shown, struct err *e)
{
    if (mkdirat(parent_fd, name, source->place->mode | S_IRWXU) < 0 && errno != EEXIST)
        return err_file(e, "cannot make %s", shown);
    AUTO_FD int dir_fd = dir_open(parent_fd, name);
    if (dir_fd < 0) {
        err_file(e, "cannot copy into %s", shown);
        return err_remedy(e, "Give a directory that you can write to; a link is not followed.");
    }
    struct unpack *unpack = unpack_new(dir_fd);
    int result = unpack_all(source, unpack, e);
    unpack_free(unpack);
    return result;
}

static int write_to_host(struct source *source, const char *path, struct err *e)
{
    bool has_name = path_name(path).len > 0;
    AUTO_FREE char *parent = has_name ? path_parent(path) : mem_strdup(path);
    AUTO_FREE char *name = has_name ? slice_dup(path_name(path)) : mem_strdup(".");
    AUTO_FD int parent_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent_fd < 0)
        return err_file(e, "cannot copy into %s", parent);
    int result =
        (is_tree(source) ? write_host_tree : write_host_file)(source, parent_fd, name, path, e);
    if (result < 0 && e->kind == &ERR_DISK_FULL)
        err_remedy(e, "Free some space on this machine, or copy to another disk.");
    return result;
}

static int copy_once(struct source *source, const struct place *to, struct err *e)
{
    if (source_open(source, e) < 0)
        return -1;
    if (is_remote(to))
        return upload(source, to, e);
    return to->side == PLACE_HOST ? write_to_host(source, to->path, e) : write_to_stdout(source, e);
}

int copy_run(const struct place *from, const struct place *to, struct err *e)
{
    bool streams = from->side == PLACE_STDIO || to->side == PLACE_STDIO;
    for (struct retry retry = {0};;) {
        __attribute__((cleanup(source_close))) struct source source = {
            .place = from, .conn = CONN_INIT, .fd = -1, .piece.max = PIECE_SIZE};
        if (copy_once(&source, to, e) == 0)
            return 0;
        if ((streams && source.was_read) || !retry_allows(&retry, e))
            return -1;
    }
}
