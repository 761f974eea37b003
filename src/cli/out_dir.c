#include "cli/out_dir.h"

#include "base/fd.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/print.h"
#include "tree/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Really tries, because permission bits say little about root, /proc or a full disk. */
static int probe_writing(const char *directory)
{
    AUTO_FREE char *probe = path_join(directory, slice_str(".hutch-XXXXXX"));
    return mkdtemp(probe) ? rmdir(probe) : -1;
}

/* The real path of the part that exists and can be written to, followed by the rest. */
static char *resolve(const char *given)
{
    AUTO_FREE char *existing = slice_dup(path_trimmed(given));
    struct stat st;
    while (lstat(existing, &st) < 0) {
        size_t name_len = path_name(existing).len;
        if (errno == ENOENT && name_len > NAME_MAX)
            errno = ENAMETOOLONG;
        if (errno != ENOENT || name_len == 0)
            return NULL;
        AUTO_FREE char *parent = path_parent(existing);
        free(existing);
        existing = slice_dup(path_trimmed(parent));
    }
    AUTO_FREE char *real = realpath(existing, NULL);
    if (!real || probe_writing(real) < 0)
        return NULL;
    const char *missing =
        given[0] == '/' || strcmp(existing, ".") != 0 ? given + strlen(existing) : given;
    missing += strspn(missing, "/");
    return *missing ? path_join(real, path_trimmed(missing)) : mem_strdup(real);
}

char *out_dir_check(const char *given, struct err *e)
{
    char *path = resolve(given);
    if (!path) {
        err_file(e, "--out: cannot write to %s", given);
        err_remedy(e, "Give a directory that you can make or write to.");
    }
    return path;
}

static int make_without_links(const char *path)
{
    AUTO_FD int fd = open("/", O_PATH | O_CLOEXEC);
    struct slice rest = slice_str(path), part;
    while (fd >= 0 && rest.len) {
        slice_split(&rest, '/', &part);
        if (part.len == 0)
            continue;
        AUTO_FREE char *name = slice_dup(part);
        AUTO_FD int parent_fd = fd_take(&fd);
        const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        fd = openat(parent_fd, name, flags);
        if (fd < 0 && errno == ENOENT && (mkdirat(parent_fd, name, 0777) == 0 || errno == EEXIST))
            fd = openat(parent_fd, name, flags);
    }
    return fd < 0 ? -1 : openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int unpack_response(struct conn *conn, struct unpack *unpack, struct err *e)
{
    struct slice bytes;
    int more;
    while ((more = conn_read(conn, &bytes, e)) > 0)
        if (unpack_write(unpack, bytes, e) < 0)
            return -1;
    if (more < 0 || unpack_finish(unpack, e) < 0)
        return -1;
    if (unpack_skipped(unpack))
        print_note("left out %" PRIu64 " special files of /out", unpack_skipped(unpack));
    return 0;
}

static int download(struct conn *conn, const char *id, int dir_fd, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(id, "/out");
    for (struct retry retry = {0};;) {
        struct unpack *unpack = unpack_new(dir_fd);
        bool done = conn_request(conn, &(struct request){.method = "GET", .url = &url}, e) == 0 &&
                    unpack_response(conn, unpack, e) == 0;
        unpack_free(unpack);
        if (done || !retry_allows(&retry, e))
            return done ? 0 : -1;
    }
}

int out_dir_collect(struct conn *conn, const json_t *box, const char *path, struct err *e)
{
    const char *id = field_text(box, "id");
    if (field_is(box, "out", "lost")) {
        err_set(e, &ERR_IO, "the /out of box %s was lost: %s", id,
                json_text_at(box, "detail", "no cause is known"));
        return err_remedy(e, "See `hutch events %s`, and run the command again.", id);
    }
    AUTO_FD int dir_fd = make_without_links(path);
    if (dir_fd < 0)
        err_file(e, "--out: cannot open %s", path);
    if (!field_is(box, "out", "ready"))
        return dir_fd < 0 ? -1 : 0;
    if (dir_fd < 0 || download(conn, id, dir_fd, e) < 0)
        return err_remedy(e, "The files are kept: `hutch wait %s --out DIR` fetches them.", id);
    return api_box_do(conn, API_DELETE, id, "/out", e);
}

int out_dir_end_box(struct conn *conn, const char *id, const char *path, struct err *e)
{
    AUTO_JSON json_t *box = api_box_call(conn, API_POST, id, "/end", e);
    if (!box)
        return e->kind == &ERR_NO_BOX && !path ? 0 : -1;
    return path ? out_dir_collect(conn, box, path, e) : 0;
}
