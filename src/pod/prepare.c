/* The box's container has volumes over the places and over two of the image's files, so only an
 * earlier one can see what the image has there. */
#include "pod/furnish.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "wire/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 200, MAX_TABLE = 1024 * 1024 };
enum { ID_COLUMN = 2, HOME_COLUMN = 5, ACCOUNT_COLUMNS = 7 };

static int copy_contents(int from_fd, int to_fd, int depth);

static int copy_link(int from_fd, int to_fd, const char *name)
{
    char target[PATH_MAX] = "";
    return readlinkat(from_fd, name, target, sizeof target - 1) < 0
               ? -1
               : symlinkat(target, to_fd, name);
}

/* What the box's user could not have read is left out. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int copy_entry(int from_fd, int to_fd, const char *name, int depth)
{
    struct stat st;
    if (fstatat(from_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == EACCES ? 0 : -1;
    if (S_ISLNK(st.st_mode))
        return copy_link(from_fd, to_fd, name);
    if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
        return 0;
    AUTO_FD int fd = openat(from_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? 0 : -1;
    if (S_ISREG(st.st_mode) && furnish_copy(fd, to_fd, name, st.st_mode & 0777) < 0)
        return -1;
    if (S_ISDIR(st.st_mode)) {
        AUTO_FD int copy =
            mkdirat(to_fd, name, (st.st_mode & 0777) | S_IRWXU) < 0 ? -1 : dir_open(to_fd, name);
        if (copy < 0 || copy_contents(fd, copy, depth + 1) < 0)
            return -1;
    }
    return utimensat(to_fd, name, (const struct timespec[]){st.st_atim, st.st_mtim}, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int copy_contents(int from_fd, int to_fd, int depth)
{
    if (depth > MAX_DEPTH) {
        errno = ENAMETOOLONG;
        return -1;
    }
    AUTO_DIR DIR *listing = dir_list(from_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (copy_entry(from_fd, to_fd, name, depth) < 0)
            return -1;
    return 0;
}

static int make_place(int disk_fd, const struct pod_place *place, struct err *e)
{
    AUTO_FD int fd = mkdirat(disk_fd, place->name, 0700) < 0 ? -1 : dir_open(disk_fd, place->name);
    if (fd < 0 || fchmod(fd, place->mode) < 0)
        return err_sys(e, "make the box's %s", place->path);
    AUTO_FD int images = open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (images >= 0 && copy_contents(images, fd, 0) < 0)
        return err_file(e, "cannot copy the image's %s to the box's disk", place->path);
    return 0;
}

static void split_row(struct slice line, struct slice columns[ACCOUNT_COLUMNS])
{
    for (size_t i = 0; i < ACCOUNT_COLUMNS; i++)
        slice_split(&line, ':', &columns[i]);
}

/* Copies one of the image's tables. Returns the name for a new row, or NULL if the box's id has a
 * row, whose home then becomes the one that can be written. */
static const char *copy_table(const char *path, bool has_homes, struct buf *out)
{
    AUTO_BUF struct buf table = {.max = MAX_TABLE};
    file_read(AT_FDCWD, path, &table);
    bool has_id = false, has_name = false;
    for (struct slice rest = buf_slice(&table), line, columns[ACCOUNT_COLUMNS]; rest.len;) {
        slice_split(&rest, '\n', &line);
        split_row(line, columns);
        uint64_t id;
        bool is_ours = slice_to_u64(columns[ID_COLUMN], &id) && id == GUEST_UID;
        has_id |= is_ours;
        has_name |= slice_equals(columns[0], "user");
        if (!is_ours || !has_homes) {
            buf_printf(out, "%.*s\n", (int)line.len, line.ptr);
            continue;
        }
        columns[HOME_COLUMN] = slice_str(POD_HOME);
        for (size_t i = 0; i < ACCOUNT_COLUMNS; i++)
            buf_printf(out, "%.*s%c", (int)columns[i].len, columns[i].ptr,
                       i + 1 < ACCOUNT_COLUMNS ? ':' : '\n');
    }
    return has_id ? NULL : has_name ? "user1000" : "user";
}

static int write_account(struct err *e)
{
    AUTO_BUF struct buf accounts = {.max = 2 * MAX_TABLE};
    AUTO_BUF struct buf groups = {.max = 2 * MAX_TABLE};
    const char *user = copy_table("/etc/passwd", true, &accounts);
    const char *group = copy_table("/etc/group", false, &groups);
    if (!accounts.len)
        buf_printf(&accounts, "root:*:0:0" OWN_ACCOUNT "/root:/bin/sh\n");
    if (!groups.len)
        buf_printf(&groups, "root" OWN_GROUP "0:\n");
    if (user)
        buf_printf(&accounts, "%s:*:%d:%d" OWN_ACCOUNT POD_HOME ":%s\n", user, GUEST_UID, GUEST_UID,
                   access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    if (group)
        buf_printf(&groups, "%s" OWN_GROUP "%d:\n", group, GUEST_UID);
    if (file_create(AT_FDCWD, GUEST_RUNTIME_DIR "/" POD_ACCOUNTS, 0644, buf_slice(&accounts)) < 0 ||
        file_create(AT_FDCWD, GUEST_RUNTIME_DIR "/" POD_GROUPS, 0644, buf_slice(&groups)) < 0)
        return err_sys(e, "give the box's user an account");
    return 0;
}

int furnish_places(struct err *e)
{
    AUTO_FD int disk_fd = dir_open(AT_FDCWD, POD_DISK_DIR);
    for (size_t i = 0; i < POD_PLACE_COUNT; i++)
        if (make_place(disk_fd, &POD_PLACES[i], e) < 0)
            return -1;
    return write_account(e);
}
