#include "cli/review/desk.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "cli/daemon.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCHES "tmp"
/* A younger one may be about to be locked. */
#define ABANDONED_AFTER_MS SECONDS(60)

int desk_open(const char *name, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    AUTO_FREE char *path = mem_format(DESK "/%s", name);
    int fd = dir_make_path(home->fd, path, 0700);
    return fd < 0 ? err_sys(e, "cannot open %s/%s", home->path, path) : fd;
}

int desk_write(int dir_fd, const char *name, struct slice content)
{
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    struct err e;
    if (atomic_file_begin(&file, dir_fd, name, &e) < 0 ||
        fd_write_all(file.fd, content.ptr, content.len) < 0 || fsync(file.fd) < 0 ||
        atomic_file_commit(&file, name, 0600, name, &e) < 0)
        return -1;
    return fsync(dir_fd);
}

int desk_copy(int from_fd, int to_fd)
{
    static uint8_t chunk[KIB(128)];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from_fd, chunk, sizeof chunk)));)
        if (got < 0 || fd_write_all(to_fd, chunk, (size_t)got) < 0)
            return -1;
    return 0;
}

static void remove_abandoned(int parent_fd)
{
    AUTO_DIR DIR *listing = dir_list(parent_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FD int fd = dir_open(parent_fd, name);
        struct stat st;
        if (fd >= 0 && fstat(fd, &st) == 0 &&
            clock_wall_ms() - SECONDS(st.st_mtime) > ABANDONED_AFTER_MS &&
            flock(fd, LOCK_EX | LOCK_NB) == 0)
            dir_remove_tree(parent_fd, name);
    }
}

int scratch_open(struct scratch *out, struct err *e)
{
    AUTO_FD int parent_fd = desk_open(SCRATCHES, e);
    if (parent_fd < 0)
        return -1;
    remove_abandoned(parent_fd);
    random_hex(out->name, sizeof out->name);
    out->fd = dir_make_path(parent_fd, out->name, 0700);
    if (out->fd < 0)
        return err_sys(e, "cannot make a directory in HUTCH_HOME");
    flock(out->fd, LOCK_SH);
    return 0;
}

int scratch_file(const struct scratch *scratch, const char *name, struct err *e)
{
    const char *made = name ? name : "unnamed";
    int fd = openat(scratch->fd, made, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return err_sys(e, "cannot make a file in HUTCH_HOME");
    if (!name)
        unlinkat(scratch->fd, made, 0);
    return fd;
}

int scratch_fill(const struct scratch *scratch, const char *name, int from_fd, struct err *e)
{
    AUTO_FD int fd = scratch_file(scratch, name, e);
    if (fd < 0)
        return -1;
    if (from_fd >= 0 && desk_copy(from_fd, fd) < 0)
        return err_sys(e, "cannot copy a file into HUTCH_HOME");
    return 0;
}

void scratch_close(struct scratch *scratch)
{
    if (scratch->fd < 0)
        return;
    fd_drop(&scratch->fd);
    AUTO_FD int parent_fd = desk_open(SCRATCHES, &(struct err){0});
    if (parent_fd >= 0)
        dir_remove_tree(parent_fd, scratch->name);
}
