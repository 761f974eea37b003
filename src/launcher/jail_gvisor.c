/* gVisor's jail: the box's tree for the gofer, and the rights with which runsc confines itself. */
#include "launcher/jail.h"

#include "base/fd.h"
#include "base/mem.h"
#include "launcher/enter.h"
#include "walls/caps.h"
#include "walls/mounts.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <unistd.h>

static struct launch_limits limits(const struct launch *launch)
{
    struct launch_limits outer = launch->spec.limits;
    outer.memory += outer.memory / 4 + MIB(256);
    outer.pids = 3 * outer.pids + 256;
    return outer;
}

static int furnish(const struct launch *launch)
{
    (void)launch;
    AUTO_FD int tree = open(STAGE_ROOT, O_PATH | O_CLOEXEC);
    if (jail_attach(tree, JAIL_BOX) < 0 || mkdir(STAGE_JAIL "/proc", 0755) < 0)
        return -1;
    return mount_new("proc", STAGE_JAIL "/proc", MS_NODEV | MS_NOEXEC, NULL);
}

static int give_up_rights(const struct launch *launch, struct err *e)
{
    return enter_as(launch, 0, launch->ids == IDS_SINGLE ? 0 : CAP_BIT(CAP_LAST_CAP + 1) - 1, e);
}

const struct jail_kind JAIL_GVISOR = {limits, 0, rootfs_lay_out, furnish, give_up_rights};
