#include "launcher/start.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/enter.h"
#include "launcher/ids.h"
#include "launcher/overlay.h"
#include "walls/caps.h"
#include "walls/mounts.h"
#include "wire/msg.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* All within the box's user namespace: to kill, to measure its files, and to stop its writes. */
static const uint64_t KEEPER_CAPS = CAP_BIT(CAP_KILL) | CAP_BIT(CAP_DAC_READ_SEARCH) |
                                    CAP_BIT(CAP_SYS_PTRACE) | CAP_BIT(CAP_SYS_RESOURCE);

static int prepare_ids(struct launch *launch, struct err *e)
{
    if (caps_survive_id_changes() < 0)
        return err_sys(e, "keep root's capabilities");
    bool may_move = launch->first_id && !launch->spec.revive;
    if (ids_reserve(&launch->first_id, e) < 0) {
        /* After a reboot, another box may have the range. Its files are then given the new one. */
        launch->first_id = 0;
        if (!may_move || ids_reserve(&launch->first_id, e) < 0)
            return -1;
    }
    launch->userns_fd = ids_box_namespace(launch->first_id, e);
    /* A microVM's jail has nothing but disks. */
    if (launch->userns_fd >= 0 && launch->spec.walls == WALLS_MICROVM)
        return 0;
    if (launch->userns_fd < 0 || layer_give_to_box(launch, e) < 0)
        return -1;
    for (size_t i = 0; i < launch->spec.grant_count; i++) {
        struct grant *grant = &launch->grants[i];
        /* gVisor's gofer makes each file as the box's root, and then gives it to its maker. */
        bool with_root = launch->spec.walls == WALLS_GVISOR && launch->spec.grants[i].writable;
        AUTO_FD int mapping = ids_grant_namespace(launch->first_id, &grant->st, with_root, e);
        if (mapping < 0)
            return -1;
        grant->id_mapped = mount_map_ids(grant->mount_fd, mapping) == 0;
    }
    return 0;
}

/* A tree that was unpacked with one id belongs to the caller, and any other to its root. */
static int tree_has_owners(const struct launch *launch, struct stat *st, struct err *e)
{
    AUTO_FD int tree = overlay_open_tree(&launch->spec.image, e);
    if (tree < 0)
        return -1;
    return fstat(tree, st) < 0 ? err_sys(e, "look at the image") : st->st_uid != launch->host->uid;
}

static int refuse_root(const struct launch *launch, struct err *e)
{
    AUTO_FD int possible = ids_subordinate_namespace(e);
    if (image_is_on_host(&launch->spec.image)) {
        err_set(e, &ERR_UNSUPPORTED,
                "without root, --root needs an OCI image and subordinate "
                "ids, and the host image is not one");
        return err_remedy(e, "Run hutch as root, leave --root out, or add --image base%s.",
                          possible < 0 ? " and get the ids as `hutch doctor` tells" : "");
    }
    if (possible >= 0) {
        err_set(e, &ERR_UNSUPPORTED,
                "--root needs subordinate ids, and this image was unpacked "
                "before you had any");
        return err_remedy(
            e, "Remove it with `hutch image rm` and `hutch image prune`, and get it again.");
    }
    struct err why = *e;
    err_set(e, &ERR_UNSUPPORTED, "without root, --root needs subordinate ids: %s", why.cause);
    return err_remedy(e, "%s", why.remedy);
}

int start_choose_ids(struct launch *launch, struct err *e)
{
    launch->ids = launch->host->privileged ? IDS_RANGE : IDS_SINGLE;
    /* A microVM's ids are its own kernel's affair. */
    if (launch->ids == IDS_RANGE || launch->spec.walls == WALLS_MICROVM)
        return 0;
    struct stat st;
    int has_owners = *launch->spec.image.tree ? tree_has_owners(launch, &st, e) : 0;
    if (has_owners < 0)
        return -1;
    if (launch->spec.root && (!has_owners || launch->spec.image.on_host))
        return refuse_root(launch, e);
    if (!has_owners)
        return 0;
    launch->ids = IDS_SUBORDINATE;
    launch->userns_fd = ids_subordinate_namespace(e);
    return launch->userns_fd < 0 ? -1 : 0;
}

/* The keeper would end up in there in any case. */
static int enter_subordinate_ids(const struct launch *launch, struct err *e)
{
    struct stat st = {0};
    if (setns(launch->userns_fd, CLONE_NEWUSER) < 0)
        return ids_explain_refusal(e, "enter the box's user namespace");
    if (tree_has_owners(launch, &st, e) < 0)
        return -1;
    if (st.st_uid == 0)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "your subordinate ids have changed since the image was unpacked");
    return err_remedy(e, "Put the old range back in /etc/subuid, or use a new HUTCH_HOME.");
}

int start_prepare(struct launch *launch, struct err *e)
{
    const struct host *host = launch->host;
    if (cgroup_create(&host->cgroups, &launch->spec, &launch->outer, launch->dir_fd,
                      &launch->cgroup, e) < 0 ||
        image_prepare(host, &launch->image, e) < 0 || layer_open(launch, e) < 0)
        return -1;
    if (launch->ids == IDS_SUBORDINATE)
        return enter_subordinate_ids(launch, e);
    return launch->ids == IDS_RANGE ? prepare_ids(launch, e) : 0;
}

/* Returns the keeper's end of the socket on which the new process reports. */
static int clone_guest(const struct launch *launch, struct started *out, struct err *e)
{
    int control[2], door[2], report[2], link[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, door) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, report) < 0 ||
        (launch->spec.walls != WALLS_NAMESPACES &&
         (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0 ||
          fd_set_nonblocking(link[0]) < 0)))
        return err_sys(e, "make the box's channels");
    unsigned long flags = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
                          (launch->ids == IDS_SINGLE ? CLONE_NEWUSER : 0) | CLONE_PIDFD | SIGCHLD;
    out->guest = (pid_t)syscall(SYS_clone, flags, NULL, &out->guest_fd, NULL, NULL);
    if (out->guest == 0) {
        close(report[0]);
        enter_box(launch, (const int[]){control[1], door[1], link[1]}, report[1]);
    }
    if (out->guest < 0)
        return ids_explain_refusal(e, "make the box's namespaces");
    close(control[1]);
    close(door[1]);
    close(report[1]);
    fd_drop(&link[1]);
    out->warden_fd = link[0];
    out->channels[0] = control[0];
    out->channels[1] = door[0];
    return report[0];
}

static int await_guest(int report_fd, int stop_fd, struct started *out, struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    for (bool built = false;;) {
        struct pollfd watched[] = {{report_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1)) < 0 || watched[1].revents)
            return err_set(e, &ERR_BOX_ENDED, "the box was removed while it started");
        struct packet_fds fds = {0};
        if (packet_receive(report_fd, &m, &fds) <= 0)
            return built ? 0 : err_set(e, &ERR_INTERNAL, "the box died while it was being built");
        if (msg_get_err(buf_slice(&m), e) < 0)
            return -1;
        built = fds.count > ENTER_ROOT_FD;
        out->root_fd = built ? fds.fd[ENTER_ROOT_FD] : -1;
        out->meminfo_fd = fds.count > ENTER_MEMINFO_FD ? fds.fd[ENTER_MEMINFO_FD] : -1;
        out->writable_usr = msg_get_u64(buf_slice(&m), LF_HAS_WRITABLE_USR, 0);
        out->redirects = out->redirects || msg_get_u64(buf_slice(&m), LF_HAS_REDIRECT, 0);
    }
}

int start_first_process(const struct launch *launch, int stop_fd, struct started *out,
                        struct err *e)
{
    AUTO_FD int report_fd = clone_guest(launch, out, e);
    return report_fd < 0 ? -1 : await_guest(report_fd, stop_fd, out, e);
}

void start_close(struct started *box)
{
    int *const fds[] = {&box->guest_fd,  &box->channels[0], &box->channels[1],
                        &box->warden_fd, &box->meminfo_fd,  &box->root_fd};
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        fd_drop(fds[i]);
    box->guest = 0;
}

int start_confine_keeper(struct launch *launch, const struct started *box, struct err *e)
{
    for (size_t i = 0; i < launch->spec.grant_count; i++)
        grant_release(&launch->grants[i]);
    if (launch->memory)
        close(launch->memory_fd);
    mem_drop(&launch->memory);
    const struct host *host = launch->host;
    close(host->home.fd);
    close(host->boxes_fd);
    if (host->pool.fd >= 0)
        close(host->pool.fd);
    bool confined =
        host->privileged
            ? setgroups(0, NULL) == 0 && setns(launch->userns_fd, CLONE_NEWUSER) == 0 &&
                  setresgid(0, 0, 0) == 0 && setresuid(0, 0, 0) == 0
            : launch->ids == IDS_SUBORDINATE || setns(box->guest_fd, CLONE_NEWUSER) == 0;
    if (!confined || caps_keep_only(KEEPER_CAPS) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        chdir("/") < 0)
        return err_sys(e, "confine the box's keeper");
    return 0;
}
