#include "cli/agent/history.h"

#include "base/checksum.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/agent/home.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "tree/atomic_file.h"
#include "wire/tar.h"
#include "wire/url.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "home%2F"

enum { MAX_FILES = 20000 };
static const uint64_t MAX_BYTES = GIB(1);

int history_open(const char *agent, const json_t *row, const char *project, struct history *out,
                 struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    AUTO_FREE char *within = mem_format("client/agents/%s/%s", agent,
                                        checksum_format(checksum_of(slice_str(project))).text);
    out->paths = json_object_get(row, "history");
    out->known = json_object();
    out->path = path_join(home->path, slice_str(within));
    out->fd = dir_make_path(home->fd, within, 0700);
    if (out->fd < 0 || file_create(out->fd, "project", 0600, slice_str(project)) < 0)
        return err_file(e, "cannot make %s", out->path);
    return 0;
}

void history_close(struct history *h)
{
    fd_drop(&h->fd);
    json_decref(h->known);
    free(h->path);
}

static bool is_wanted(const struct history *h, const char *path)
{
    AUTO_FREE char *enclosed = mem_format("/%s/", path);
    if (strstr(enclosed, "/../") || strstr(enclosed, "/./") || strstr(enclosed, "//"))
        return false;
    for (size_t i = 0; i < json_array_size(h->paths); i++)
        if (text_path_is_within(path, json_string_value(json_array_get(h->paths, i))))
            return true;
    return false;
}

static json_t *stamp_of(uint64_t size, time_t mtime)
{
    return json_pack("[I,I]", (json_int_t)size, (json_int_t)mtime);
}

static uint64_t known_size(const struct history *h, const char *name)
{
    return (uint64_t)json_integer_value(json_array_get(json_object_get(h->known, name), 0));
}

static void remember(struct history *h, const char *name, uint64_t size, time_t mtime)
{
    h->bytes += size - known_size(h, name);
    json_object_set_new(h->known, name, stamp_of(size, mtime));
}

static bool is_known(const struct history *h, const char *name, uint64_t size, time_t mtime)
{
    AUTO_JSON json_t *stamp = stamp_of(size, mtime);
    return json_equal(stamp, json_object_get(h->known, name));
}

int history_restore(struct conn *conn, struct history *h, struct err *e)
{
    AUTO_DIR DIR *listing = dir_list(h->fd);
    if (!listing)
        return err_file(e, "cannot read %s", h->path);
    for (const char *name; (name = dir_next(listing));) {
        struct slice encoded = slice_str(name);
        AUTO_BUF struct buf path = {.max = NAME_MAX};
        if (!slice_skip(&encoded, PREFIX) || !url_decode(&path, encoded, false) ||
            !is_wanted(h, buf_str(&path)))
            continue;
        AUTO_FD int fd = openat(h->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct stat st;
        if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
            continue;
        remember(h, name, (uint64_t)st.st_size, st.st_mtime);
        const struct slice size = {.len = (size_t)st.st_size};
        if (!box_home_put(conn, buf_str(&path), size, fd, st.st_mtime))
            break;
    }
    return 0;
}

struct pass {
    struct history *h;
    json_t *seen;      /* names */
    uint64_t received; /* bounds the time that a sparse file can take */
    size_t left_out;
    /* The file that is arriving. */
    struct atomic_file file;
    struct buf name;
    uint64_t size, missing;
    time_t mtime;
};

static void pass_free(struct pass *p)
{
    atomic_file_drop(&p->file);
    buf_free(&p->name);
    json_decref(p->seen);
}

static int take_content(struct pass *p, struct slice bytes, struct err *e)
{
    if (p->file.fd < 0)
        return 0;
    bytes.len = min_u64(bytes.len, p->missing);
    if (fd_write_all(p->file.fd, bytes.ptr, bytes.len) < 0)
        return err_file(e, "cannot write in %s", p->h->path);
    p->missing -= bytes.len;
    if (p->missing)
        return 0;
    futimens(p->file.fd, (struct timespec[]){{.tv_sec = p->mtime}, {.tv_sec = p->mtime}});
    if (atomic_file_commit(&p->file, buf_str(&p->name), 0600, p->h->path, e) < 0)
        return -1;
    remember(p->h, buf_str(&p->name), p->size, p->mtime);
    atomic_file_drop(&p->file);
    return 0;
}

static int take_file(struct pass *p, const char *path, uint64_t size, time_t mtime, struct err *e)
{
    struct history *h = p->h;
    atomic_file_drop(&p->file);
    buf_free(&p->name);
    buf_printf(&p->name, "%s", PREFIX);
    url_encode(&p->name, slice_str(path));
    const char *name = buf_str(&p->name);
    bool is_old = json_object_get(h->known, name);
    if (is_old)
        json_object_set_new(p->seen, name, json_true());
    if (is_known(h, name, size, mtime))
        return 0;
    if (p->name.len > NAME_MAX || !is_wanted(h, path) || size > MAX_BYTES ||
        h->bytes - known_size(h, name) + size > MAX_BYTES ||
        (!is_old && json_object_size(h->known) >= MAX_FILES)) {
        p->left_out++;
        return 0;
    }
    json_object_set_new(p->seen, name, json_true());
    p->size = p->missing = size;
    p->mtime = mtime;
    if (atomic_file_begin(&p->file, h->fd, h->path, e) < 0)
        return -1;
    return take_content(p, slice_str(""), e);
}

static int set_too_large(const struct history *h, const char *what, struct err *e)
{
    err_set(e, &ERR_TOO_LARGE, "%s: the limits are 1G, %d files and short paths", what, MAX_FILES);
    return err_remedy(e, "Remove old sessions from %s.", h->path);
}

static int receive(struct conn *conn, struct pass *p, struct slice *bytes, struct err *e)
{
    int more = conn_read(conn, bytes, e);
    if (more > 0 && (p->received += bytes->len) > 2 * MAX_BYTES)
        return set_too_large(p->h, "the history is far too large", e);
    return more;
}

static int take_tree(struct conn *conn, struct pass *p, const char *top, struct err *e)
{
    __attribute__((cleanup(tar_reader_free))) struct tar_reader reader = {0};
    struct slice bytes, content;
    int more;
    while ((more = receive(conn, p, &bytes, e)) > 0) {
        for (enum tar_event event; (event = tar_read(&reader, &bytes, &content, e)) != TAR_MORE;) {
            if (event == TAR_BAD || (event == TAR_CONTENT && take_content(p, content, e) < 0))
                return -1;
            if (event != TAR_ENTRY || reader.entry.type != TAR_FILE)
                continue;
            AUTO_FREE char *path = path_join(top, slice_str(reader.entry.path));
            if (take_file(p, path, reader.entry.size, reader.entry.mtime.tv_sec, e) < 0)
                return -1;
        }
    }
    return more < 0 ? -1 : tar_read_finish(&reader, e);
}

static int take_lone_file(struct conn *conn, struct pass *p, struct err *e)
{
    struct slice bytes;
    int more;
    while ((more = receive(conn, p, &bytes, e)) > 0)
        if (take_content(p, bytes, e) < 0)
            return -1;
    return more;
}

static int take_path(struct conn *conn, const char *box, const char *home, const char *path,
                     struct pass *p, struct err *e)
{
    AUTO_FREE char *full = path_join(home, slice_str(path));
    AUTO_BUF struct buf stat_url = api_box_url(box, "/files/stat");
    api_query(&stat_url, "path", full);
    AUTO_JSON json_t *entry = api_call(conn, API_GET, &stat_url, NULL, e);
    bool is_tree = field_is(entry, "type", "directory");
    if (!is_tree && !field_is(entry, "type", "file"))
        return entry || e->kind == &ERR_NOT_FOUND ? 0 : -1;
    if (!is_tree) {
        struct tm time = {0};
        strptime(field_text(entry, "modified_at"), "%FT%T", &time);
        if (take_file(p, path, (uint64_t)json_integer_at(entry, "size"), timegm(&time), e) < 0)
            return -1;
        if (p->file.fd < 0)
            return 0;
    }
    AUTO_BUF struct buf url = api_box_url(box, is_tree ? "/files/tree" : "/files");
    api_query(&url, "path", full);
    if (conn_request(conn, &(struct request){.method = "GET", .url = &url}, e) == 0 &&
        (is_tree ? take_tree(conn, p, path, e) : take_lone_file(conn, p, e)) == 0)
        return 0;
    conn_close(conn);
    return -1;
}

/* Unless another run has written to them since. */
static void remove_the_unseen(struct history *h, const json_t *seen)
{
    const char *name;
    const json_t *stamp;
    void *next;
    json_object_foreach_safe(h->known, next, name, stamp)
    {
        struct stat st;
        if (json_object_get(seen, name))
            continue;
        if (fstatat(h->fd, name, &st, 0) == 0 &&
            is_known(h, name, (uint64_t)st.st_size, st.st_mtime))
            unlinkat(h->fd, name, 0);
        h->bytes -= known_size(h, name);
        json_object_del(h->known, name);
    }
}

int history_save(struct conn *conn, const char *box, const char *home, struct history *h,
                 struct err *e)
{
    __attribute__((cleanup(pass_free))) struct pass p = {
        .h = h, .seen = json_object(), .file = ATOMIC_FILE_INIT, .name.max = KIB(64)};
    for (size_t i = 0; i < json_array_size(h->paths); i++)
        if (take_path(conn, box, home, json_string_value(json_array_get(h->paths, i)), &p, e) < 0)
            return -1;
    remove_the_unseen(h, p.seen);
    return p.left_out ? set_too_large(h, "some of its files were left out", e) : 0;
}
