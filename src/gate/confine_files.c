#include "base/fd.h"
#include "base/mem.h"
#include "base/restraint.h"
#include "gate/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int confine_with_landlock(const char *const *paths, struct err *e)
{
    AUTO_FD int ruleset = restraint_new_ruleset();
    int status = ruleset;
    for (; *paths && status >= 0; paths++)
        status = restraint_allow(ruleset, *paths, LANDLOCK_ACCESS_FS_READ_FILE);
    if (status < 0 || restraint_enforce(ruleset) < 0)
        return err_sys(e, "confine the gate with Landlock");
    return 0;
}

static int enter_mount_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWNS) == 0)
        return 0;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
        file_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        file_write(AT_FDCWD, "/proc/self/uid_map", "%u %u 1\n", uid, uid) < 0)
        return -1;
    return file_write(AT_FDCWD, "/proc/self/gid_map", "%u %u 1\n", gid, gid);
}

/* Shows a path at the same place beneath the working directory. */
static int show(const char *path)
{
    struct stat st;
    if (stat(path, &st) < 0 || access(path + 1, F_OK) == 0)
        return 0;
    AUTO_FREE char *place = mem_strdup(path + 1);
    for (char *slash = place; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(place, 0755);
    }
    /* This fails where the path is a link in a directory that is shown already. */
    if ((S_ISDIR(st.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG | 0644, 0)) < 0)
        return 0;
    return mount(path, place, NULL, MS_BIND | MS_REC, NULL);
}

/* Nothing is mounted read-only, since the seccomp filter lets nothing be opened for writing. */
int confine_with_mounts(const char *const *paths, struct err *e)
{
    /* The new root is built on top of a directory that every machine has and no path needs. */
    static const char scaffold[] = "/sys";
    umask(022);
    int status = enter_mount_namespace() < 0 ||
                         mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
                         mount("tmpfs", scaffold, "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755") < 0
                     ? -1
                     : chdir(scaffold);
    for (; *paths && status == 0; paths++)
        status = show(*paths);
    /* The old root is let go of, or its mounts would be kept busy. */
    if (status == 0 && syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
        chdir("/") == 0)
        return 0;
    err_set(e, &ERR_UNSUPPORTED,
            "cannot confine the gate: no Landlock, and no mounts of its own: %m");
    return err_remedy(e, "Add landlock to the kernel's lsm= parameter, or allow user namespaces.");
}
