#include "tree/atomic_file.h"

#include "base/fd.h"
#include "tree/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof((struct atomic_file *)0)->temporary >= REPLACE_NAME_SIZE, "the name fits");

/* Before Linux 6.10, /proc is an ordinary user's only way to give an unnamed file a name. */
static int open_unnamed(int dir_fd)
{
    if (faccessat(AT_FDCWD, "/proc/self/fd", X_OK, AT_EACCESS) < 0)
        return -1;
    return openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

static int name_unnamed(int dir_fd, const char *name, const void *file)
{
    const struct atomic_file *f = file;
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", f->fd);
    return linkat(AT_FDCWD, link, dir_fd, name, AT_SYMLINK_FOLLOW);
}

int atomic_file_begin(struct atomic_file *f, int dir_fd, const char *shown, struct err *e)
{
    *f = (struct atomic_file){.fd = open_unnamed(dir_fd), .dir_fd = dir_fd};
    if (f->fd >= 0)
        return 0;
    replace_temporary_name(f->temporary);
    f->fd = openat(dir_fd, f->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (f->fd >= 0)
        return 0;
    f->temporary[0] = '\0';
    return err_file(e, "cannot create %s", shown);
}

int atomic_file_commit(struct atomic_file *f, const char *name, mode_t mode, const char *shown,
                       struct err *e)
{
    struct stat st;
    /* Only where it is needed, since hutch-cluster may not change a mode. */
    if (fstat(f->fd, &st) < 0 || ((st.st_mode & ALLPERMS) != mode && fchmod(f->fd, mode) < 0))
        return err_file(e, "cannot set the mode of %s", shown);
    int result = f->temporary[0] ? renameat(f->dir_fd, f->temporary, f->dir_fd, name)
                                 : replace_with(f->dir_fd, name, name_unnamed, f);
    if (result < 0)
        return err_file(e, "cannot write %s", shown);
    f->temporary[0] = '\0';
    return 0;
}

void atomic_file_drop(struct atomic_file *f)
{
    int saved = errno;
    if (f->temporary[0])
        unlinkat(f->dir_fd, f->temporary, 0);
    f->temporary[0] = '\0';
    fd_drop(&f->fd);
    errno = saved;
}
