#include "launcher/grants.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/random.h"
#include "base/text.h"
#include "launcher/mounts.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_OFFERED = 4096 };

static struct grant *offered;
static size_t offered_count;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void grant_release(struct grant *grant)
{
    mem_drop(&grant->path);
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

static int examine(const struct host *host, int fd, struct grant *grant, struct err *e)
{
    char link[40], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &grant->st) < 0 || readlink(link, path, sizeof path - 1) < 0)
        return err_sys(e, "examine the granted file");
    grant->path = mem_strdup(path);
    /* Anyone can get an O_PATH descriptor for a file that they cannot read. */
    if ((fcntl(fd, F_GETFL) & (O_PATH | O_WRONLY)) ||
        !(S_ISREG(grant->st.st_mode) || S_ISDIR(grant->st.st_mode)))
        return err_set(e, &ERR_NOT_FILE, "%s is not a file or directory open for reading", path);
    if (touches_home(host, grant)) {
        err_set(e, &ERR_FORBIDDEN, "granting %s would expose hutch's own state in %s", path,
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
        .mount_fd = -1,
    };
    if (examine(host, fd, &grant, e) < 0) {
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
                             "keep that connection open; `hutch create` does this for you.");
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
