#include "cli/project/workroom.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/random.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "wire/baseline.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOMS BASELINES_PARENT "/" BASELINES_NAME
/* In the room of a remote daemon's baseline. Only that daemon can say that it is not needed. */
#define REMOTE_MARK "remote"

int workrooms_open(void)
{
    const struct home *home = daemon_home(&(struct err){0});
    return home ? dir_open(home->fd, ROOMS) : -1;
}

static int enter(int rooms_fd, const char *name, struct workroom *out, struct err *e)
{
    AUTO_FD int fd = dir_open(rooms_fd, name);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) < 0)
        return err_file(e, "cannot open " ROOMS "/%s in HUTCH_HOME", name);
    memcpy(out->name, name, sizeof out->name);
    out->path = mem_format("%s/" ROOMS "/%s", daemon_home(e)->path, name);
    out->fd = fd_take(&fd);
    return 0;
}

int workroom_make(struct workroom *out, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    char name[WORKROOM_NAME_SIZE];
    random_hex(name, sizeof name);
    /* This lock keeps a tidier from finding the new one before it has its own. */
    AUTO_FD int rooms_fd = dir_make_path(home->fd, ROOMS, 0700);
    if (rooms_fd < 0 || TEMP_FAILURE_RETRY(flock(rooms_fd, LOCK_SH)) < 0 ||
        mkdirat(rooms_fd, name, 0700) < 0)
        return err_sys(e, "cannot make a directory in %s/" ROOMS, home->path);
    if (enter(rooms_fd, name, out, e) < 0)
        return -1;
    if (remote_is_chosen() && file_create(out->fd, REMOTE_MARK, 0600, slice_str(remote_mark())) < 0)
        return err_sys(e, "cannot write in %s", out->path);
    return 0;
}

int workroom_open(const char *name, struct workroom *out, struct err *e)
{
    AUTO_FD int rooms_fd = workrooms_open();
    size_t len = strspn(name, "0123456789abcdef");
    if (rooms_fd < 0 || len != WORKROOM_NAME_SIZE - 1 || name[len])
        return err_set(e, &ERR_NOT_FOUND, "there is no baseline '%.100s'", name);
    out->keep = true;
    return enter(rooms_fd, name, out, e);
}

void workroom_close(struct workroom *room)
{
    if (!room->name[0])
        return;
    if (!room->keep)
        dir_remove_tree(AT_FDCWD, room->path);
    fd_drop(&room->fd);
    free(room->path);
    *room = (struct workroom){0};
}

static int lock_if_unused(int rooms_fd, const char *name)
{
    AUTO_FD int fd = dir_open(rooms_fd, name);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : fd_take(&fd);
}

static bool is_of_this_daemon(int room_fd)
{
    AUTO_BUF struct buf mark = {.max = 256};
    if (file_read(room_fd, REMOTE_MARK, &mark) < 0)
        return errno == ENOENT && !remote_is_chosen();
    return remote_is_chosen() && slice_equals(buf_slice(&mark), remote_mark());
}

static json_t *list_unused(int rooms_fd)
{
    json_t *unused = json_object();
    AUTO_DIR DIR *listing = dir_list(rooms_fd);
    if (!listing || TEMP_FAILURE_RETRY(flock(dirfd(listing), LOCK_EX)) < 0)
        return unused;
    for (const char *name; (name = dir_next(listing));) {
        AUTO_FD int fd = lock_if_unused(rooms_fd, name);
        if (fd >= 0 && is_of_this_daemon(fd))
            json_object_set_new(unused, name, json_true());
    }
    return unused;
}

void workrooms_tidy(struct conn *conn)
{
    AUTO_FD int rooms_fd = workrooms_open();
    if (rooms_fd < 0)
        return;
    /* In this order: the maker of a baseline lets go of it only once the daemon knows of it. */
    AUTO_JSON json_t *unused = list_unused(rooms_fd);
    AUTO_BUF struct buf url = api_url("/v1/baselines");
    AUTO_JSON json_t *answer =
        json_object_size(unused) ? api_call(conn, API_GET, &url, NULL, &(struct err){0}) : NULL;
    const json_t *needed = json_object_get(answer, "ids");
    if (!json_is_array(needed))
        return;
    for (size_t i = 0; i < json_array_size(needed); i++)
        if (json_is_string(json_array_get(needed, i)))
            json_object_del(unused, json_string_value(json_array_get(needed, i)));
    const char *name;
    const json_t *value;
    json_object_foreach (unused, name, value) {
        AUTO_FD int fd = lock_if_unused(rooms_fd, name);
        if (fd >= 0)
            dir_remove_tree(rooms_fd, name);
    }
}
