#include "cli/inputs.h"

#include "base/fd.h"
#include "base/random.h"
#include "cli/api.h"
#include "tree/pack.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { PIECE_SIZE = 256 * 1024, UPLOAD_ID_SIZE = 33 };

static struct buf upload_url(const char *id, const char *suffix)
{
    return api_item_url("/v1/baselines/", id, suffix);
}

/* A directory goes as a tar archive. */
static int send_content(struct conn *conn, int fd, struct pack *pack, struct err *e)
{
    AUTO_BUF struct buf piece = {.max = PIECE_SIZE};
    do {
        buf_consume(&piece, piece.len);
        if (pack && pack_read(pack, buf_reserve(&piece, PIECE_SIZE), PIECE_SIZE, &piece.len, e) < 0)
            return -1;
        if (!pack && fd_read_into(fd, &piece, PIECE_SIZE) < 0)
            return err_file(e, "--in: cannot read a file");
    } while (conn_send_chunk(conn, piece.len ? buf_slice(&piece) : slice_str("")) && piece.len);
    return conn_await(conn, e);
}

static json_t *upload(struct conn *conn, const struct grant *grant, struct err *e)
{
    /* Anew, so that each try starts from the beginning of the very file that was checked. */
    AUTO_FREE char *same = mem_format("/proc/self/fd/%d", grant->fd);
    AUTO_FD int fd = open(same, O_RDONLY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0) {
        err_file(e, "--in: cannot read %s", grant->source);
        return NULL;
    }
    char id[UPLOAD_ID_SIZE];
    random_hex(id, sizeof id);
    AUTO_BUF struct buf url = upload_url(id, "/tree");
    const struct request request = {
        .method = "PUT", .url = &url, .content_type = "application/x-tar", .chunked = true};
    struct pack *pack = S_ISDIR(st.st_mode) ? pack_new(fd) : NULL;
    int status = conn_send(conn, &request, e) < 0 ? -1 : send_content(conn, fd, pack, e);
    pack_free(pack);
    if (status < 0) {
        conn_close(conn);
        return NULL;
    }
    return json_pack("{s:s,s:o,s:o,s:o*}", "upload", id, "source",
                     json_lossy(slice_str(grant->source)), "target",
                     json_exact(slice_str(grant->place.target)), "file_mode",
                     S_ISDIR(st.st_mode) ? NULL : json_integer(st.st_mode & 0777));
}

int inputs_upload(struct conn *conn, const struct grants *grants, json_t *request, struct err *e)
{
    json_t *mounts = json_array();
    json_object_set_new(request, "mounts", mounts);
    for (size_t i = 0; i < grants->count; i++)
        if (json_array_append_new(mounts, upload(conn, &grants->items[i], e)) < 0)
            return -1;
    return 0;
}

void inputs_withdraw(json_t *request)
{
    AUTO_CONN struct conn conn = CONN_INIT;
    conn.never_starts_daemon = true;
    size_t i;
    const json_t *mount;
    json_array_foreach (json_object_get(request, "mounts"), i, mount) {
        if (!json_text_at(mount, "upload", NULL))
            continue;
        AUTO_BUF struct buf url = upload_url(json_text_at(mount, "upload", ""), "");
        api_do(&conn, API_DELETE, &url, NULL, &(struct err){0});
    }
}
