#include "cli/agent/home.h"

#include "base/fd.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "wire/tar.h"

#include <string.h>

enum { PIECE_SIZE = 256 * 1024 };

char *box_home_find(struct conn *conn, const char *box, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(box, "/exec");
    AUTO_JSON json_t *command =
        json_pack("{s:[s,s,s]}", "argv", "/bin/sh", "-c", "printf %s \"$HOME\"");
    AUTO_JSON json_t *result = api_call(conn, API_POST, &url, command, e);
    const char *home = field_text(result, "stdout");
    if (*home == '/')
        return mem_strdup(home);
    if (result) {
        err_set(e, &ERR_INVALID, "the box's user has no home directory for the agent's settings");
        err_remedy(e, "Use an image with /bin/sh, and give HOME an absolute path.");
    }
    return NULL;
}

int box_home_begin(struct conn *conn, const char *box, const char *home, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(box, "/files/tree");
    api_query(&url, "path", home);
    const struct request request = {
        .method = "PUT", .url = &url, .content_type = "application/x-tar", .chunked = true};
    return conn_send(conn, &request, e);
}

static bool flush(struct conn *conn, struct buf *piece)
{
    bool sent = !piece->len || conn_send_chunk(conn, buf_slice(piece));
    buf_consume(piece, piece->len);
    return sent;
}

bool box_home_put(struct conn *conn, const char *path, struct slice text, int fd, time_t mtime)
{
    AUTO_BUF struct buf piece = {.max = SIZE_MAX / 2};
    const struct tar_entry entry = {
        .type = TAR_FILE, .path = path, .mode = 0600, .size = text.len, .mtime.tv_sec = mtime};
    tar_put_header(&piece, &entry);
    if (fd < 0)
        buf_append(&piece, text.ptr, text.len);
    for (size_t left = fd < 0 ? 0 : text.len; left;) {
        ssize_t got = fd_read_into(fd, &piece, min_u64(left, PIECE_SIZE));
        if (got <= 0 || !flush(conn, &piece))
            return false;
        left -= (size_t)got;
    }
    tar_put_padding(&piece, text.len);
    return flush(conn, &piece);
}

int box_home_finish(struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf end = {.max = TAR_MAX_HEADER};
    tar_put_end(&end);
    if (flush(conn, &end))
        conn_send_chunk(conn, slice_str(""));
    return conn_await(conn, e);
}
