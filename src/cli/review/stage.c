#include "cli/review/stage.h"

#include "base/fd.h"
#include "base/text.h"
#include "cli/review/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL "system.posix_acl_access"

static int open_source(const struct review *r, const struct review_file *file, struct err *e)
{
    if (!file->merged)
        return review_read(r, file, true, e);
    AUTO_FREE char *name = review_merged_name(r, file);
    int fd = openat(r->scratch.fd, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? err_sys(e, "cannot read the merge of %s", file->path) : fd;
}

/* Not everyone may give a file away, and not every file system has owners. */
static int give(int fd, uid_t uid, gid_t gid)
{
    if (fchownat(fd, "", geteuid() == 0 ? uid : (uid_t)-1, gid, AT_EMPTY_PATH) == 0)
        return 0;
    return errno == EPERM || errno == EINVAL || errno == EOPNOTSUPP ? 0 : -1;
}

static int adopt(int anchor_fd, int fd)
{
    struct stat directory;
    if (geteuid() != 0)
        return 0;
    return fstat(anchor_fd, &directory) < 0 ? -1 : give(fd, directory.st_uid, directory.st_gid);
}

/* For a link or a directory, whose making gives no descriptor. */
static int adopt_name(int anchor_fd, const char *name)
{
    AUTO_FD int fd = openat(anchor_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    /* The directory's owner could have put one of root's files in its place. */
    return S_ISLNK(st.st_mode) || S_ISDIR(st.st_mode) ? adopt(anchor_fd, fd) : 0;
}

static int copy_attributes(int old_fd, int fd)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    fremovexattr(fd, ACL);
    ssize_t len = flistxattr(old_fd, names, sizeof names);
    for (const char *name = names; len > 0 && name < names + len; name += strlen(name) + 1) {
        if (strcmp(name, ACL) != 0 && !text_starts_with(name, "user."))
            continue;
        ssize_t size = fgetxattr(old_fd, name, value, sizeof value);
        if (size >= 0 && fsetxattr(fd, name, value, (size_t)size, 0) < 0)
            return -1;
    }
    return 0;
}

static mode_t permissions(mode_t old, bool executable)
{
    mode_t mask = umask(0), kept = old & 0777;
    umask(mask);
    if (executable == !!(kept & S_IXUSR))
        return kept;
    return executable ? kept | S_IXUSR | ((kept & 0444) >> 2 & ~mask) : kept & ~(mode_t)0111;
}

static int inherit(int anchor_fd, const struct step *step, int fd)
{
    AUTO_FD int old_fd = openat(anchor_fd, inside_name(step->path),
                                O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat old;
    if (old_fd < 0)
        return inside_is_missing(errno) ? 0 : -1; /* the swap will refuse it */
    if (fstat(old_fd, &old) < 0 || give(fd, old.st_uid, old.st_gid) < 0 ||
        copy_attributes(old_fd, fd) < 0)
        return -1;
    /* FAT and its like have one mode for all. */
    return fchmod(fd, permissions(step->old.mode, step->new.mode &S_IXUSR)) < 0 && errno != EPERM &&
                   errno != EOPNOTSUPP
               ? -1
               : 0;
}

static int make_file(int anchor_fd, const char *name, const struct step *step, int source_fd)
{
    bool replaces = S_ISREG(step->old.mode);
    mode_t mode = replaces ? 0600 : step->new.mode &S_IXUSR ? 0777 : 0666;
    AUTO_FD int fd = openat(anchor_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || desk_copy(source_fd, fd) < 0 ||
        (replaces ? inherit(anchor_fd, step, fd) : adopt(anchor_fd, fd)) < 0)
        return -1;
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return close(fd_take(&fd));
}

static int make_link(int anchor_fd, const char *name, int source_fd)
{
    AUTO_BUF struct buf target = {.max = PATH_MAX};
    for (ssize_t got; (got = fd_read_into(source_fd, &target, PATH_MAX));)
        if (got < 0)
            return -1;
    if (symlinkat(buf_str(&target), anchor_fd, name) < 0)
        return -1;
    return adopt_name(anchor_fd, name);
}

static int make(const struct review *r, const struct step *step, int anchor_fd, const char *name,
                struct err *e)
{
    int result;
    if (S_ISDIR(step->new.mode)) {
        result = mkdirat(anchor_fd, name, 0777) < 0 ? -1 : adopt_name(anchor_fd, name);
    } else {
        AUTO_FD int source_fd = open_source(r, &r->files[step->file], e);
        if (source_fd < 0)
            return -1;
        result = S_ISLNK(step->new.mode) ? make_link(anchor_fd, name, source_fd)
                                         : make_file(anchor_fd, name, step, source_fd);
    }
    return result < 0 ? err_file(e, "cannot write %.300s", step->path) : 0;
}

static int seal(struct step *step, int anchor_fd, const char *name, struct err *e)
{
    if (S_ISREG(step->new.mode)) {
        AUTO_FD int fd = openat(anchor_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || fsync(fd) < 0)
            return err_file(e, "cannot write %.300s", step->path);
    }
    struct stamp made;
    if (stamp_take(anchor_fd, name, &made) < 0)
        return err_file(e, "cannot write %.300s", step->path);
    if (!stamp_same_content(&made, &step->new))
        return err_set(e, &ERR_IO, "%.300s does not read back as it was written", step->path);
    step->new = made;
    return 0;
}

int stage_all(const struct review *r, struct journal *journal, struct err *e)
{
    /* All are written before the first is waited for, so that they share the disk's commits. */
    for (int pass = 0; pass < 2; pass++) {
        for (struct step *step = journal->steps; step < journal->steps + journal->count; step++) {
            if (!step->new.mode)
                continue;
            AUTO_FD int fd = inside_open(r->changes.directory_fd, step->path, step->anchor_len);
            struct temporary temporary = journal_new_name(journal, step);
            if (fd < 0)
                return err_file(e, "cannot write %.300s", step->path);
            if (interrupts_check(e) < 0 || (pass == 0 ? make(r, step, fd, temporary.name, e)
                                                      : seal(step, fd, temporary.name, e)) < 0)
                return -1;
        }
    }
    return 0;
}
