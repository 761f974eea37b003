#include "base/home.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEDY "Set HUTCH_HOME to a directory that is yours alone."

static char *default_path(void)
{
    const char *chosen = getenv("HUTCH_HOME");
    if (chosen && *chosen)
        return mem_strdup(chosen);
    if (geteuid() == 0)
        return mem_strdup("/var/lib/hutch");
    const char *state = getenv("XDG_STATE_HOME");
    if (state && *state == '/')
        return mem_format("%s/hutch", state);
    const char *user_home = getenv("HOME");
    return user_home && *user_home ? mem_format("%s/.local/state/hutch", user_home) : NULL;
}

static int make_with_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) < 0 && errno != EEXIST ? -1 : 0;
}

int home_open(const char *path, struct home *out, struct err *e)
{
    AUTO_FREE char *wanted = path && *path ? mem_strdup(path) : default_path();
    if (!wanted) {
        err_set(e, &ERR_USAGE, "neither HUTCH_HOME nor HOME is set");
        return err_remedy(e, REMEDY);
    }
    if (access(wanted, F_OK) < 0 && make_with_parents(wanted) < 0) {
        err_file(e, "cannot make the state directory %s", wanted);
        return err_remedy(e, REMEDY);
    }
    AUTO_FD int fd = open(wanted, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !realpath(wanted, out->path)) {
        err_file(e, "cannot open the state directory %s", wanted);
        return err_remedy(e, REMEDY);
    }
    bool shared = (st.st_mode & S_IWOTH) || ((st.st_mode & S_IWGRP) && st.st_gid != getegid());
    if (st.st_uid != geteuid() || shared) {
        err_set(e, &ERR_FORBIDDEN, "the state directory %s %s", wanted,
                st.st_uid != geteuid() ? "belongs to another user" : "is writable by other users");
        return err_remedy(e, REMEDY);
    }
    out->fd = fd_take(&fd);
    return 0;
}

int home_open_manifest(const struct home *home, int *fd, struct err *e)
{
    struct stat name, st;
    bool listed = fstatat(home->fd, HOME_MANIFEST, &name, AT_SYMLINK_NOFOLLOW) == 0;
    if (!listed && errno == ENOENT)
        return 0;
    bool is_foreign_link = listed && S_ISLNK(name.st_mode) && name.st_uid != geteuid();
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    AUTO_FD int opened = listed && !is_foreign_link ? openat(home->fd, HOME_MANIFEST, flags) : -1;
    if (is_foreign_link) {
        err_set(e, &ERR_FORBIDDEN, "%s/" HOME_MANIFEST " is another user's link", home->path);
    } else if (opened < 0 || fstat(opened, &st) < 0) {
        err_set(e, &ERR_INVALID, "cannot read %s/" HOME_MANIFEST ": %m", home->path);
    } else if (!S_ISREG(st.st_mode)) {
        err_set(e, &ERR_INVALID, "%s/" HOME_MANIFEST " is not a regular file", home->path);
    } else {
        *fd = fd_take(&opened);
        return 0;
    }
    return err_remedy(e,
                      "Put the manifest there, or a link of your own to it; or remove the name.");
}
