#include "launcher/grants.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/random.h"
#include "base/text.h"
#include "walls/mounts.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_OFFERED = 4096 };
/* Saved grants outlive upgrades. These join LF_TARGET, LF_LIVE, LF_WRITABLE and LF_SCRATCH. */
enum { SAVED_PATH = 200, SAVED_INODE, SAVED_BIRTH, SAVED_HIDDEN };

static struct grant *offered;
static size_t offered_count;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void grant_release(struct grant *grant)
{
    mem_drop(&grant->path);
    buf_free(&grant->hidden);
    fd_drop(&grant->mount_fd);
}

int grant_clone_by_path(const struct grant *grant, bool with_submounts, struct err *e)
{
    AUTO_FD int mount_fd = mount_clone(AT_FDCWD, grant->path, with_submounts);
    struct stat st;
    if (mount_fd < 0 || fstat(mount_fd, &st) < 0)
        return err_file(e, "cannot mount %s", grant->path);
    if (!is_same_file(&st, &grant->st)) {
        err_set(e, &ERR_CONFLICT, "%s is not the same file for the daemon", grant->path);
        return err_remedy(e, "If it is on a mount that only you see, run `hutch daemon stop`.");
    }
    return fd_take(&mount_fd);
}

/* A mount can only be cloned from inside its namespace, and the client's may not be ours. */
static int clone_from_client(const struct host *host, int client_fd, int fd)
{
    struct ucred peer;
    if (socket_peer(client_fd, &peer) < 0)
        return -1;
    AUTO_FD int client = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    AUTO_FD int ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (client < 0 || ours < 0 || setns(client, CLONE_NEWNS) < 0)
        return -1;
    int mount_fd = mount_clone(fd, "", false);
    if (setns(ours, CLONE_NEWNS) < 0 || fchdir(host->home.fd) < 0) {
        log_line("cannot return to the launcher's mount namespace: %m");
        _exit(125);
    }
    return mount_fd;
}

static bool touches_home(const struct host *host, const struct grant *grant)
{
    AUTO_FREE char *ancestor = mem_strdup(host->home.path);
    for (char *slash = strchr(ancestor, '\0'); slash; slash = strrchr(ancestor, '/')) {
        *slash = '\0';
        struct stat st;
        if (stat(*ancestor ? ancestor : "/", &st) == 0 && is_same_file(&st, &grant->st))
            return true;
    }
    return text_path_is_within(grant->path, host->home.path);
}

/* Device numbers change at a reboot, so they count only where there is no time of birth. */
static uint64_t birth_of(int fd, const struct stat *st)
{
    struct statx more;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) < 0 || !(more.stx_mask & STATX_BTIME))
        return st->st_dev;
    return (uint64_t)more.stx_btime.tv_sec * 1000000000 + more.stx_btime.tv_nsec;
}

static int examine(int fd, struct grant *grant, struct err *e)
{
    char link[40], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &grant->st) < 0 || readlink(link, path, sizeof path - 1) < 0)
        return err_sys(e, "examine the granted file");
    grant->path = mem_strdup(path);
    grant->birth = birth_of(fd, &grant->st);
    return 0;
}

static int check_offer(int fd, const struct grant *grant, struct err *e)
{
    /* Anyone can get an O_PATH descriptor for a file that they cannot read. */
    if ((fcntl(fd, F_GETFL) & (O_PATH | O_WRONLY)) ||
        !(S_ISREG(grant->st.st_mode) || S_ISDIR(grant->st.st_mode)))
        return err_set(e, &ERR_NOT_FILE, "%s is not a file or directory open for reading",
                       grant->path);
    if (grant->scratch ? grant->live || grant->writable || !S_ISDIR(grant->st.st_mode)
                       : grant->hidden.len > 0)
        return err_set(e, &ERR_INVALID, "only a directory that is not live can be a toolchain");
    return 0;
}

static int accept_grant(const struct host *host, int fd, struct grant *grant, struct err *e)
{
    if (touches_home(host, grant)) {
        err_set(e, &ERR_FORBIDDEN, "granting %s would expose hutch's own state in %s", grant->path,
                host->home.path);
        return err_remedy(e, "Grant a narrower directory, or move HUTCH_HOME elsewhere.");
    }
    if (!host->privileged)
        return 0;
    grant->mount_fd = clone_from_client(host, grant->client_fd, fd);
    if (grant->mount_fd < 0)
        grant->mount_fd = grant_clone_by_path(grant, false, e);
    return grant->mount_fd < 0 ? -1 : 0;
}

int grants_offer(const struct host *host, int client_fd, struct slice request, int fd,
                 struct err *e)
{
    if (offered_count == MAX_OFFERED)
        return err_set(e, &ERR_LIMIT, "%d grants are waiting for their boxes", MAX_OFFERED);
    struct grant grant = {
        .client_fd = client_fd,
        .live = msg_get_u64(request, LF_LIVE, 0),
        .writable = msg_get_u64(request, LF_WRITABLE, 0),
        .scratch = msg_get_u64(request, LF_SCRATCH, 0),
        .hidden.max = LAUNCHER_MAX_MESSAGE,
        .mount_fd = -1,
    };
    for (struct slice path; msg_next(&request, LF_HIDDEN, &path);)
        msg_put(&grant.hidden, LF_HIDDEN, path);
    if (examine(fd, &grant, e) < 0 || check_offer(fd, &grant, e) < 0 ||
        accept_grant(host, fd, &grant, e) < 0) {
        grant_release(&grant);
        return -1;
    }
    random_hex(grant.handle, sizeof grant.handle);
    offered = mem_resize(offered, offered_count + 1, sizeof *offered);
    offered[offered_count++] = grant;
    AUTO_BUF struct buf answer = {.max = KIB(1)};
    msg_put_str(&answer, LF_HANDLE, grant.handle);
    packet_send(client_fd, buf_slice(&answer), NULL);
    return 0;
}

void grants_withdraw(int client_fd)
{
    for (size_t i = offered_count; i-- > 0;) {
        if (offered[i].client_fd == client_fd) {
            grant_release(&offered[i]);
            offered[i] = offered[--offered_count];
        }
    }
}

static int claim(const struct launch_grant *wanted, struct grant *out, struct err *e)
{
    size_t i = 0;
    while (i < offered_count && strcmp(offered[i].handle, wanted->handle) != 0)
        i++;
    if (i == offered_count || wanted->live > offered[i].live ||
        wanted->writable > offered[i].writable) {
        err_set(e, &ERR_FORBIDDEN, "the mount at %s %s", wanted->target,
                i == offered_count ? "cites no grant that is on offer" : "exceeds its grant");
        return err_remedy(e, "Offer the file on " HOME_LAUNCHER_SOCKET ", once for each box, and "
                             "keep that connection open; an offer also ends when the daemon "
                             "restarts. `hutch create` does this for you.");
    }
    *out = offered[i];
    offered[i] = offered[--offered_count];
    return 0;
}

int grants_claim(const struct launch_spec *spec, struct grant *out, struct err *e)
{
    for (size_t i = 0; i < spec->grant_count; i++) {
        if (claim(&spec->grants[i], &out[i], e) < 0) {
            while (i-- > 0)
                offered[offered_count++] = out[i];
            return -1;
        }
    }
    return 0;
}

void grants_save(const struct launch_spec *spec, const struct grant *grants, struct buf *out)
{
    for (size_t i = 0; i < spec->grant_count; i++) {
        AUTO_BUF struct buf one = {.max = GRANT_MAX_SAVED};
        msg_put_str(&one, LF_TARGET, spec->grants[i].target);
        msg_put_u64(&one, LF_LIVE, spec->grants[i].live);
        msg_put_u64(&one, LF_WRITABLE, spec->grants[i].writable);
        msg_put_u64(&one, LF_SCRATCH, grants[i].scratch);
        msg_put_str(&one, SAVED_PATH, grants[i].path);
        msg_put_u64(&one, SAVED_INODE, grants[i].st.st_ino);
        msg_put_u64(&one, SAVED_BIRTH, grants[i].birth);
        msg_put(&one, SAVED_HIDDEN, buf_slice(&grants[i].hidden));
        msg_put(out, LF_GRANT, buf_slice(&one));
    }
}

static int load(const struct host *host, struct slice saved, struct launch_grant *place,
                struct grant *grant, struct err *e)
{
    *place = (struct launch_grant){.live = msg_get_u64(saved, LF_LIVE, 0),
                                   .writable = msg_get_u64(saved, LF_WRITABLE, 0)};
    *grant = (struct grant){.client_fd = -1,
                            .live = place->live,
                            .writable = place->writable,
                            .scratch = msg_get_u64(saved, LF_SCRATCH, 0),
                            .hidden.max = LAUNCHER_MAX_MESSAGE,
                            .mount_fd = -1};
    char path[PATH_MAX];
    struct slice hidden = msg_get(saved, SAVED_HIDDEN);
    if (!msg_is_valid(saved) || !msg_get_str(saved, SAVED_PATH, path, sizeof path) ||
        !msg_get_str(saved, LF_TARGET, place->target, sizeof place->target) ||
        !buf_append(&grant->hidden, hidden.ptr, hidden.len))
        return err_set(e, &ERR_INTERNAL, "the record of the box's mounts is damaged");
    AUTO_FD int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && examine(fd, grant, e) < 0)
        return -1;
    if (fd < 0 || grant->st.st_ino != msg_get_u64(saved, SAVED_INODE, 0) ||
        grant->birth != msg_get_u64(saved, SAVED_BIRTH, 0)) {
        err_set(e, &ERR_CONFLICT, "%s, which the box had at %s, is gone or has been replaced", path,
                place->target);
        return err_remedy(e, "Put the same file back, or make a new box from a snapshot and "
                             "grant it again.");
    }
    return accept_grant(host, fd, grant, e);
}

int grants_load(const struct host *host, struct slice saved, struct launch_spec *spec,
                struct grant *out, struct err *e)
{
    spec->grant_count = 0;
    struct slice one;
    while (spec->grant_count < LAUNCHER_MAX_GRANTS && msg_next(&saved, LF_GRANT, &one)) {
        size_t i = spec->grant_count++;
        if (load(host, one, &spec->grants[i], &out[i], e) < 0) {
            while (spec->grant_count)
                grant_release(&out[--spec->grant_count]);
            return -1;
        }
    }
    return 0;
}
