/* A worker starts with the guest's rights, in a tree that the box may have rearranged. So it
 * follows no link, enters no other mount, which could be the host's, and from a directory that
 * belongs to a user goes on as that user. */
#include "guest/place.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "guest/in_pod.h"
#include "guest/privilege.h"
#include "guest/settings.h"
#include "tree/atomic_file.h"
#include "wire/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Rootless, / and /etc are the guest's own but have no write bit, which it lends itself. */
struct loan {
    int dir_fd; /* negative if nothing is to be given back */
    mode_t mode;
};

#define AUTO_LOAN __attribute__((cleanup(loan_end), unused))

static bool may_need_loans(void)
{
    struct stat st;
    return getuid() != 0 || stat("/etc", &st) < 0 || st.st_uid != 0;
}

static struct loan loan_begin(int dir_fd)
{
    struct stat st;
    if (fstat(dir_fd, &st) < 0 || st.st_mode & S_IWUSR || fchmod(dir_fd, st.st_mode | S_IWUSR) < 0)
        return (struct loan){.dir_fd = -1};
    return (struct loan){dir_fd, st.st_mode};
}

static void loan_end(const struct loan *loan)
{
    int saved = errno;
    if (loan->dir_fd >= 0)
        fchmod(loan->dir_fd, loan->mode);
    errno = saved;
}

/* Not by openat2(), which a box with a writable mount may not call. In a pod, all that can be
 * written is a mount, and none is the host's. */
static int open_plain_directory(int parent_fd, const char *name)
{
    AUTO_FD int fd = dir_open(parent_fd, name);
    if (fd < 0 || in_pod() || dir_is_mount_root(parent_fd, fd) == 0)
        return fd_take(&fd);
    errno = EXDEV;
    return -1;
}

static int open_or_make(int parent_fd, const char *name)
{
    int fd = open_plain_directory(parent_fd, name);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    AUTO_LOAN const struct loan loan = loan_begin(parent_fd);
    bool is_new = mkdirat(parent_fd, name, 0755) == 0;
    fd = is_new || errno == EEXIST ? open_plain_directory(parent_fd, name) : -1;
    if (is_new && fd >= 0)
        place_mark(fd, ".");
    return fd;
}

static int become_owner(int dir_fd)
{
    struct stat st;
    if (fstat(dir_fd, &st) < 0)
        return -1;
    return st.st_uid ? privilege_become(&(struct user){.uid = st.st_uid, .gid = st.st_gid}) : 0;
}

static int explain(const char *path, struct err *e)
{
    if (errno != ENOTDIR && errno != EXDEV)
        return err_file(e, "cannot place %s", path);
    err_set(e, &ERR_ESCAPE, "cannot place %s: a link, file or mount is in the way", path);
    return err_remedy(e, "Put a plain directory there, or set the tool up yourself.");
}

/* Opens the last directory of a path, and leaves what follows it in name. */
static int walk(int root_fd, struct slice path, char name[NAME_MAX + 1])
{
    AUTO_FD int current = dir_open(root_fd, ".");
    while (current >= 0) {
        struct slice part;
        bool is_directory = slice_split(&path, '/', &part);
        if (!slice_to_str(part, name, NAME_MAX + 1)) {
            errno = ENAMETOOLONG;
            return -1;
        }
        if (!is_directory)
            break;
        if (!part.len)
            continue;
        int next = open_or_make(current, name);
        fd_drop(&current);
        current = next;
        if (current >= 0 && become_owner(current) < 0)
            return -1;
    }
    return fd_take(&current);
}

int place_file(const char *path, struct slice content, mode_t mode, struct err *e)
{
    /* One at a time, or one worker could end a loan that another relies on. */
    AUTO_FD int root_fd = dir_open(AT_FDCWD, "/");
    if (root_fd < 0 || (may_need_loans() && flock(root_fd, LOCK_EX) < 0))
        return explain(path, e);
    char name[NAME_MAX + 1] = "";
    AUTO_FD int dir_fd = walk(root_fd, slice_str(path), name);
    if (dir_fd < 0)
        return explain(path, e);
    if (!name[0])
        return (mode & S_IWOTH) && fchmodat(dir_fd, ".", mode, 0) < 0 ? explain(path, e) : 0;
    AUTO_LOAN const struct loan loan = loan_begin(dir_fd);
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, dir_fd, path, e) < 0)
        return -1;
    bool syncs = settings()->caches_files;
    if (fd_write_all(file.fd, content.ptr, content.len) < 0 || (syncs && fsync(file.fd) < 0))
        return explain(path, e);
    if (atomic_file_commit(&file, name, mode, path, e) < 0)
        return -1;
    return syncs && fsync(dir_fd) < 0 ? explain(path, e) : 0;
}

/* Resolves the longest beginning of the path that leads to somewhere in /etc. */
int place_in_etc(const char *path, struct slice content, struct err *e)
{
    AUTO_FREE char *etc = realpath("/etc", NULL);
    AUTO_FREE char *known = mem_strdup(path);
    for (char *cut = strchr(known, '\0'); etc && cut && cut > known; cut = strrchr(known, '/')) {
        *cut = '\0';
        AUTO_FREE char *real = realpath(known, NULL);
        if (!real || !text_path_is_within(real, etc))
            continue;
        AUTO_FREE char *resolved = mem_format("%s%s", real, path + strlen(known));
        return place_file(resolved, content, 0644, e);
    }
    return place_file(path, content, 0644, e);
}

int place_read(const char *path, struct buf *out, struct err *e)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_size)
        return 0;
    if ((uint64_t)st.st_size > out->max - out->len)
        return err_set(e, &ERR_TOO_LARGE, "%s is over %zu bytes", path, out->max);
    return fd_read_into(fd, out, (size_t)st.st_size) < 0 ? err_file(e, "read %s", path) : 0;
}

int place_read_theirs(const char *path, struct buf *out, struct err *e)
{
    AUTO_BUF struct buf whole = {.max = out->max};
    if (place_read(path, &whole, e) < 0)
        return -1;
    if (own_part_undo(path + 1, buf_slice(&whole), out))
        return 1;
    buf_append(out, whole.data, whole.len);
    return 0;
}

void place_mark(int dir_fd, const char *path)
{
    struct stat st;
    struct timespec times[2];
    if (fstatat(dir_fd, path, &st, 0) < 0)
        return;
    own_directory_mark(st.st_uid, st.st_ctim, times);
    utimensat(dir_fd, path, times, 0);
}

void place_end_line(struct buf *text)
{
    if (text->len && text->data[text->len - 1] != '\n')
        buf_printf(text, "\n");
}
