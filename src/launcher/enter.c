#include "launcher/enter.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/ids.h"
#include "launcher/jail.h"
#include "launcher/nesting.h"
#include "launcher/serve.h"
#include "launcher/tool.h"
#include "walls/caps.h"
#include "walls/network.h"
#include "walls/rights.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static int set_resource_limits(const struct launch *launch, struct err *e)
{
    const struct launch_limits *limits = &launch->outer;
    if (rights_limit_resources(limits->pids) < 0 ||
        (launch->cgroup.fd[CGROUP_MEMORY] < 0 && launch->spec.walls == WALLS_NAMESPACES &&
         rights_lower_limit(RLIMIT_DATA, limits->memory, limits->memory) < 0) ||
        sched_setaffinity(0, sizeof launch->cpus, &launch->cpus) < 0)
        return err_sys(e, "set the box's resource limits");
    return 0;
}

/* Root has built everything from outside the user namespace, so the other namespaces and their
 * mounts belong to the host, and no capability inside the box applies to them. Rootless,
 * they are the box's, and it keeps none of the capabilities that would apply. */
static int take_ids(const struct launch *launch, uid_t id, struct err *e)
{
    if (launch->ids != IDS_SINGLE &&
        (setgroups(0, NULL) < 0 ||
         (launch->ids == IDS_RANGE && setns(launch->userns_fd, CLONE_NEWUSER) < 0) ||
         caps_survive_id_changes() < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0 ||
         caps_follow_id_changes() < 0))
        return err_sys(e, "take the box's ids");
    return 0;
}

static int keep_caps(uint64_t caps, struct err *e)
{
    /* A change of ids clears the death signal, so it comes last. */
    if (caps_keep_only(caps) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return err_sys(e, "drop capabilities");
    return 0;
}

int enter_as(const struct launch *launch, uid_t id, uint64_t caps, struct err *e)
{
    return take_ids(launch, id, e) < 0 ? -1 : keep_caps(caps, e);
}

static int give_up_rights(const struct launch *launch, int proc_fd, struct err *e)
{
    const struct launch_spec *spec = &launch->spec;
    if (take_ids(launch, 0, e) < 0 ||
        (spec->nesting && nesting_bound(proc_fd, spec->limits.pids, e) < 0) ||
        keep_caps(launch->ids == IDS_SINGLE ? 0 : BOX_ROOT_CAPS, e) < 0)
        return -1;
    if (spec->nesting)
        return syscall_filters_load_for_nesting(e);
    return syscall_filters_load(&launch->host->filters, launch_spec_writes_to_host(spec), e);
}

static int take_identity(const struct launch *launch, struct err *e)
{
    if (cgroup_enter(&launch->cgroup, e) < 0)
        return -1;
    if (launch->ids == IDS_RANGE) {
        /* An overlay writes to its upper layer as whoever mounted it. */
        setfsgid(launch->first_id);
        setfsuid(launch->first_id);
    } else if (launch->ids == IDS_SUBORDINATE) {
        if (caps_survive_id_changes() < 0)
            return ids_explain_refusal(e, "keep capabilities in the box's user namespace");
    } else if (ids_map_self(launch->host->uid, launch->host->gid, e) < 0) {
        return -1;
    }
    if (unshare(CLONE_NEWCGROUP) < 0 || sethostname(launch->spec.id, BOX_ID_SIZE - 1) < 0 ||
        setdomainname("", 0) < 0 || setsid() < 0)
        return ids_explain_refusal(e, "set up the box's namespaces");
    return 0;
}

static int start_network(bool *redirects, struct err *e)
{
    if (network_start(redirects) < 0)
        return ids_explain_refusal(e, "set up the box's loopback interface");
    return 0;
}

/* Sent after the death signal is set, so it also proves that the keeper was alive by then. */
static int report_built(const struct rootfs *rootfs, const char *root, bool redirects,
                        int report_fd, struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_HAS_WRITABLE_USR, rootfs->writable_usr);
    msg_put_u64(&m, LF_HAS_REDIRECT, redirects);
    struct packet_fds fds = {{dir_open(AT_FDCWD, root), rootfs->meminfo_fd},
                             rootfs->meminfo_fd < 0 ? 1 : ENTER_FD_COUNT};
    return packet_send(report_fd, buf_slice(&m), &fds) < 0 ? err_sys(e, "reach the keeper") : 0;
}

static void explain_exec(const char *program, struct err *e)
{
    err_sys(e, "start the %s", program);
    err_remedy(e, "Keep HUTCH_HOME on a file system that is not mounted noexec.");
}

static void become_guest(const struct launch *launch, const int *channels, int *report_fd,
                         struct err *e)
{
    struct rootfs rootfs = {0};
    bool redirects = launch->host->may_redirect;
    AUTO_FD int proc_fd = launch->spec.nesting ? dir_open(AT_FDCWD, "/proc") : -1;
    if (start_network(&redirects, e) < 0 || rootfs_build(launch, &rootfs, e) < 0 ||
        set_resource_limits(launch, e) < 0 || give_up_rights(launch, proc_fd, e) < 0 ||
        report_built(&rootfs, "/", redirects, *report_fd, e) < 0)
        return;
    fd_drop(&proc_fd);
    rights_exec_guest(channels, report_fd);
    explain_exec("guest", e);
}

static void become_warden(const struct launch *launch, const int *channels, int *report_fd,
                          struct err *e)
{
    struct jail jail = {0};
    const char *root = launch->spec.walls == WALLS_GVISOR ? JAIL_BOX : "/";
    if (jail_build(launch, &jail, e) < 0 || set_resource_limits(launch, e) < 0 ||
        jail_kind_of(launch)->give_up_rights(launch, e) < 0 ||
        report_built(&jail.rootfs, root, false, *report_fd, e) < 0)
        return;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int fds[] = {
        nothing,
        nothing,
        nothing,
        [GUEST_CONTROL_FD] = channels[ENTER_CONTROL],
        [GUEST_DOOR_FD] = channels[ENTER_DOOR],
        [WARDEN_LINK_FD] = channels[ENTER_WARDEN_LINK],
        [WARDEN_SAVED_FD] = jail.saved_fd,
        [WARDEN_PROC_FD] = jail.proc_fd,
    };
    *report_fd = fcntl(*report_fd, F_DUPFD_CLOEXEC, (int)ARRAY_LEN(fds));
    if (fd_arrange(fds, ARRAY_LEN(fds), 0) == 0 &&
        close_range(ARRAY_LEN(fds), ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        tool_exec_own((char *const[]){JAIL_WARDEN, NULL});
    explain_exec("warden", e);
}

void enter_box(const struct launch *launch, const int *channels, int report_fd)
{
    struct err e;
    bool is_jail = launch->spec.walls != WALLS_NAMESPACES;
    if (take_identity(launch, &e) == 0)
        (is_jail ? become_warden : become_guest)(launch, channels, &report_fd, &e);
    serve_answer(report_fd, &e);
    _exit(125);
}
