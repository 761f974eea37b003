#include "guest/steward/microvm.h"

#include "base/fd.h"
#include "base/mem.h"
#include "walls/network.h"
#include "wire/msg.h"
#include "wire/steward.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <time.h>
#include <unistd.h>

enum { MIN_ENTROPY = 32, MAX_ENTROPY = 256, NANOSECONDS = 1000 * 1000 * 1000 };

static bool is_template = true; /* until it is woken as a box */

static int prepare(struct box *box, struct err *e)
{
    if (network_start(&box->redirects) < 0)
        return err_sys(e, "set up the box's loopback interface");
    return vm_cgroup_limit(box, e) < 0 ? -1 : vm_tree_build(box, e);
}

static int furnish(const struct box *box, struct err *e)
{
    if (file_write(AT_FDCWD, VM_CGROUP "/cgroup.procs", "0") < 0 || unshare(CLONE_NEWCGROUP) < 0)
        return err_sys(e, "enter the box's cgroup");
    return vm_tree_enter(box, e);
}

static int settle(const struct box *box, struct slice request, struct err *e)
{
    (void)request;
    if (!box->guest)
        return 0;
    if (is_template)
        vm_warm_up();
    return vm_cgroup_freeze(true, e) < 0 ? -1 : vm_disks_freeze(true, e);
}

/* Without the reseed, the generator would go on from its saved state for up to a minute. */
static int take_entropy(struct slice entropy)
{
    AUTO_FD int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    AUTO_FREE struct rand_pool_info *pool = mem_zalloc(sizeof *pool + MAX_ENTROPY);
    errno = EINVAL;
    if (entropy.len < MIN_ENTROPY)
        return -1;
    pool->buf_size = (int)min_u64(entropy.len, MAX_ENTROPY);
    pool->entropy_count = pool->buf_size * 8;
    memcpy(pool->buf, entropy.ptr, (size_t)pool->buf_size);
    return ioctl(fd, RNDADDENTROPY, pool) < 0 ? -1 : ioctl(fd, RNDRESEEDCRNG, 0);
}

static int wake(const struct box *box, struct slice request, struct err *e)
{
    uint64_t now = msg_get_u64(request, STF_TIME, 0);
    struct timespec time = {(time_t)(now / NANOSECONDS), (long)(now % NANOSECONDS)};
    if (clock_settime(CLOCK_REALTIME, &time) < 0)
        return err_sys(e, "set the box's clock");
    if (take_entropy(msg_get(request, STF_ENTROPY)) < 0)
        return err_sys(e, "give the box fresh entropy");
    if (!box->guest)
        return 0;
    bool is_new = msg_has(request, STF_NAME);
    is_template = is_template && !is_new;
    if (vm_disks_freeze(false, e) < 0 || vm_cgroup_limit(box, e) < 0 ||
        vm_tree_renew(box, is_new, e) < 0 ||
        (msg_has(request, STF_INPUT) && !box->revive && vm_inputs_mount(request, e) < 0))
        return -1;
    if (is_new)
        vm_cgroup_count_anew();
    return vm_cgroup_freeze(false, e);
}

/* QEMU ends where a machine would start again. */
static void end(void)
{
    struct err ignored;
    vm_disks_freeze(true, &ignored);
    reboot(RB_AUTOBOOT);
}

const struct sandbox sandbox_microvm = {
    .kind = STEWARD_MICROVM,
    .begin = vm_boot,
    .prepare = prepare,
    .furnish = furnish,
    .settle = settle,
    .wake = wake,
    .sample = vm_cgroup_sample,
    .end = end,
};
