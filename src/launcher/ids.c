#include "launcher/ids.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANGE_COUNT = (IDS_END - IDS_DAEMON) / IDS_PER_BOX - 1 };

bool ids_are_available(void)
{
    AUTO_BUF struct buf map = {.max = KIB(16)};
    if (file_read(AT_FDCWD, "/proc/self/uid_map", &map) < 0)
        return false;
    char *next = NULL;
    unsigned long inside = strtoul(buf_str(&map), &next, 10);
    strtoul(next, &next, 10);
    return inside == 0 && strtoul(next, NULL, 10) >= IDS_END;
}

/* The kernel keeps an abstract socket's name unique, and frees it when its holder dies. */
static int hold_range(int fd, uid_t first_id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int len = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hutch-ids/%u", first_id);
    return bind(fd, (struct sockaddr *)&address, (socklen_t)(sizeof address.sun_family + 1 + len));
}

int ids_reserve(uid_t *first_id, struct err *e)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return err_sys(e, "reserve ids for the box");
    if (*first_id)
        return hold_range(fd, *first_id) < 0 ? err_sys(e, "reserve the box's ids again") : 0;
    uint16_t start;
    random_bytes(&start, sizeof start);
    for (unsigned i = 0; i < RANGE_COUNT; i++) {
        *first_id = IDS_DAEMON + (1 + (start + i) % RANGE_COUNT) * IDS_PER_BOX;
        if (hold_range(fd, *first_id) == 0)
            return 0;
    }
    return err_set(e, &ERR_LIMIT, "all %d id ranges on this host are in use", RANGE_COUNT);
}

static bool setting_is(const char *path, uint64_t value)
{
    uint64_t found;
    return file_read_u64(AT_FDCWD, path, &found) == 0 && found == value;
}

int ids_explain_refusal(struct err *e, const char *step)
{
    if (errno != EPERM && errno != EACCES && errno != ENOSPC && errno != ENOSYS && errno != EUSERS)
        return err_sys(e, "%s", step);
    err_set(e, &ERR_UNSUPPORTED, "this host restricts user namespaces: cannot %s: %m", step);
    if (e->errnum == ENOSPC || e->errnum == EUSERS) {
        err_set(e, &ERR_UNSUPPORTED, "this host allows no more user namespaces: cannot %s", step);
        return err_remedy(e, "Raise the limit: sudo sysctl user.max_user_namespaces=15000 (and any "
                             "other user.max_*_namespaces that is 0).");
    }
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 1))
        return err_remedy(e, "Run `sudo hutch doctor --fix` and `hutch daemon stop` once: that "
                             "lets hutch's launcher alone through AppArmor.");
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", 0))
        return err_remedy(e, "Run hutch as root, or allow them: sudo sysctl "
                             "kernel.unprivileged_userns_clone=1.");
    return err_remedy(e, "In a container, start it with its seccomp and AppArmor profiles off and "
                         "/proc unmasked (Docker: --security-opt seccomp=unconfined, "
                         "apparmor=unconfined and systempaths=unconfined); in a chroot, run hutch "
                         "outside it.");
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

/* A namespace is made by a process, which need live only until we hold a descriptor of it. */
static pid_t start_namespace(void)
{
    _Alignas(16) char stack[KIB(4)];
    return clone(do_nothing, stack + sizeof stack, CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | SIGCHLD,
                 NULL);
}

/* Reaps the child. */
static int map_namespace(pid_t child, const char *uid_map, const char *gid_map, const char *step,
                         struct err *e)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", child);
    AUTO_FD int proc = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = -1;
    if (proc >= 0 && file_write(proc, "uid_map", "%s", uid_map) == 0 &&
        file_write(proc, "gid_map", "%s", gid_map) == 0)
        fd = openat(proc, "ns/user", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        ids_explain_refusal(e, step);
    waitpid(child, NULL, 0);
    return fd;
}

static int make_namespace(uid_t owner, const char *uid_map, const char *gid_map, struct err *e)
{
    /* The owner is charged for inotify instances and processes, so each box has its own. */
    if (seteuid(owner) < 0)
        return err_sys(e, "take the box's id");
    pid_t child = start_namespace();
    int refusal = errno;
    if (seteuid(0) < 0)
        return err_sys(e, "take root's id back");
    errno = refusal;
    if (child < 0)
        return ids_explain_refusal(e, "make a user namespace");
    return map_namespace(child, uid_map, gid_map, "map the box's ids", e);
}

int ids_plain_namespace(const char *step, struct err *e)
{
    AUTO_FREE char *map = mem_format("0 0 %d\n", IDS_END);
    pid_t child = start_namespace();
    return child < 0 ? ids_explain_refusal(e, step) : map_namespace(child, map, map, step, e);
}

int ids_box_namespace(uid_t first_id, struct err *e)
{
    AUTO_FREE char *map = mem_format("0 %u %d\n", first_id, IDS_PER_BOX);
    return make_namespace(first_id, map, map, e);
}

/* Everyone else keeps their id, which is nobody's in the box. Left unmapped, their files would be
 * closed even to the overlay that shows them. */
static const char *map_owner(struct buf *map, unsigned owner, unsigned user)
{
    unsigned below = owner < IDS_DAEMON ? owner : IDS_DAEMON;
    buf_printf(map, "%u %u 1\n", owner, user);
    if (below > 0)
        buf_printf(map, "0 0 %u\n", below);
    if (below + 1 < IDS_DAEMON)
        buf_printf(map, "%u %u %u\n", below + 1, below + 1, IDS_DAEMON - below - 1);
    return buf_str(map);
}

int ids_grant_namespace(uid_t first_id, const struct stat *st, bool with_root, struct err *e)
{
    AUTO_BUF struct buf uids = {.max = 200};
    AUTO_BUF struct buf gids = {.max = 200};
    if (with_root) {
        buf_printf(&uids, "%u %u 1\n", first_id, first_id);
        buf_printf(&gids, "%u %u 1\n", first_id, first_id);
    }
    return make_namespace(0, map_owner(&uids, st->st_uid, first_id + GUEST_UID),
                          map_owner(&gids, st->st_gid, first_id + GUEST_UID), e);
}

int ids_map_self(uid_t uid, gid_t gid, struct err *e)
{
    if (file_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        file_write(AT_FDCWD, "/proc/self/uid_map", "%d %u 1\n", GUEST_UID, uid) < 0 ||
        file_write(AT_FDCWD, "/proc/self/gid_map", "%d %u 1\n", GUEST_UID, gid) < 0)
        return ids_explain_refusal(e, "map the box's ids");
    return 0;
}
