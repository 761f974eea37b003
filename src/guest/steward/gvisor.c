/* A steward under gVisor. The box's tree is the root already, and there are no mount namespaces,
 * so what it mounts is the box's too. */
#include "guest/steward/gvisor.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "guest/steward/sandbox.h"
#include "walls/network.h"
#include "walls/rights.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/steward.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static int proc_fd = -1;
static uint64_t oom_kills, pids_hits;
static bool pids_full, writes_blocked, has_one_id;

static int begin(int channels[CHANNEL_COUNT], struct err *e)
{
    for (int i = 0; i < CHANNEL_COUNT; i++) {
        channels[i] = fcntl(i, F_DUPFD_CLOEXEC, CHANNEL_COUNT);
        if (channels[i] < 0)
            return err_sys(e, "find the box's channels");
    }
    proc_fd = dir_open(AT_FDCWD, "/proc");
    return proc_fd < 0 ? err_sys(e, "open /proc") : 0;
}

static int begin_one_id(int channels[CHANNEL_COUNT], struct err *e)
{
    has_one_id = true;
    return begin(channels, e);
}

static int prepare(struct box *box, struct err *e)
{
    /* Files in memory cannot be killed, so they may never take all of it. */
    AUTO_FREE char *shm = mem_format("mode=1777,size=%" PRIu64, box->memory / 2);
    if ((mkdir("/dev/shm", 0755) < 0 && errno != EEXIST) ||
        mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, shm) < 0)
        return err_sys(e, "mount /dev/shm");
    unlink("/dev/fuse");
    unlink("/dev/net/tun");
    rmdir("/dev/net");
    if (gvisor_mend() < 0)
        return err_sys(e, "add the library that this gVisor needs");
    box->redirects = false;
    return network_add_own_address() < 0 ? err_sys(e, "set up the box's loopback interface") : 0;
}

static int furnish(const struct box *box, struct err *e)
{
    (void)box;
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return err_sys(e, "mount /proc");
    if (setrlimit(RLIMIT_RSS, &(struct rlimit){BRAND_CEILING, BRAND_CEILING}) < 0)
        return err_sys(e, "set the box's resource limits");
    return 0;
}

/* The gofer shows the one id as root's. In a namespace of the box's own, it is the user's again. */
static int furnish_one_id(const struct box *box, struct err *e)
{
    if (furnish(box, e) < 0)
        return -1;
    if (unshare(CLONE_NEWUSER) < 0 ||
        file_write(AT_FDCWD, "/proc/self/uid_map", "%d 0 1\n", GUEST_UID) < 0 ||
        file_write(AT_FDCWD, "/proc/self/gid_map", "%d 0 1\n", GUEST_UID) < 0)
        return err_sys(e, "become the box's user");
    return 0;
}

/* Nothing in here can freeze a process unnoticed: the warden pauses all of gVisor instead. */
static int settle(const struct box *box, struct slice request, struct err *e)
{
    (void)box;
    if (!msg_get_u64(request, STF_FOR_SAVING, 0))
        return 0;
    return gvisor_check_saveable(proc_fd, msg_get_u64(request, STF_NO_EPOLL, 0), e);
}

static void set_file_size_limit(pid_t pid, void *unused)
{
    (void)unused;
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_FSIZE, NULL, &limit) < 0)
        return;
    limit.rlim_cur = writes_blocked ? 0 : limit.rlim_max;
    prlimit(pid, RLIMIT_FSIZE, &limit, NULL);
}

static void block_writes(bool blocked)
{
    writes_blocked = blocked;
    brand_visit_all(proc_fd, set_file_size_limit, NULL);
}

/* The clock and the entropy are the host's. */
static int wake(const struct box *box, struct slice request, struct err *e)
{
    (void)box;
    (void)e;
    /* A restore makes the interface anew. Otherwise it has the address already. */
    network_add_own_address();
    if (msg_has(request, STF_NAME)) {
        oom_kills = pids_hits = 0;
        pids_full = false;
        if (writes_blocked)
            block_writes(false);
    }
    return 0;
}

static void sample(const struct box *box, struct buf *answer)
{
    struct sysinfo machine = {.procs = 1};
    sysinfo(&machine);
    uint64_t threads = machine.procs - 1U;
    /* With one id, this process counts against the commands' limit too. */
    bool full = box->guest && threads + has_one_id >= box->pids;
    pids_hits += full && !pids_full;
    pids_full = full;
    msg_put_u64(answer, LF_USED_PIDS, threads);
    msg_put_u64(answer, LF_PIDS_HITS, pids_hits);
    msg_put_u64(answer, LF_OOM_KILLS, oom_kills);
}

static void visit(proctree_visitor *visitor, void *context)
{
    brand_visit_all(proc_fd, visitor, context);
}

static void kill_tree(uint64_t pid_in_box)
{
    gvisor_kill_tree(proc_fd, pid_in_box);
}

static void relieve(const struct box *box)
{
    oom_kills += gvisor_kill_largest(proc_fd, box->guest);
}

#define SHARED                                                                                     \
    .prepare = prepare, .settle = settle, .wake = wake, .sample = sample, .visit = visit,          \
    .kill_tree = kill_tree, .relieve = relieve, .block_writes = block_writes

const struct sandbox sandbox_gvisor = {
    .kind = STEWARD_GVISOR,
    /* This lets the guest read other users' brands. */
    .more_caps = CAP_BIT(CAP_SYS_RESOURCE),
    .begin = begin,
    .furnish = furnish,
    SHARED,
};

const struct sandbox sandbox_gvisor_one_id = {
    .kind = STEWARD_GVISOR_ONE_ID,
    .without_caps = true,
    .begin = begin_one_id,
    .furnish = furnish_one_id,
    SHARED,
};
