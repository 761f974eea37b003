#include "guest/privilege.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t ROOT_CAPABILITIES =
    1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
    1U << CAP_KILL | 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_SETPCAP | 1U << CAP_SETFCAP;

static int limit_bounding_set(uint64_t kept)
{
    int present;
    for (int cap = 0; cap < 64 && (present = prctl(PR_CAPBSET_READ, cap, 0, 0, 0)) >= 0; cap++)
        if (present && !(kept >> cap & 1) && prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) < 0)
            return -1;
    return 0;
}

/* Emptying the inheritable set empties the ambient one too. */
static int limit_capabilities(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0}, wanted[2] = {0};
    if (syscall(SYS_capget, &header, held) < 0)
        return -1;
    wanted[0].permitted = wanted[0].effective = held[0].permitted & (uint32_t)kept;
    return (int)syscall(SYS_capset, &header, wanted);
}

int privilege_become(const struct user *user)
{
    /* A rootless guest is already the box's one user, and has nothing to give up. */
    if (getuid() != 0)
        return 0;
    uint64_t kept = user->uid == 0 ? ROOT_CAPABILITIES : 0;
    if (limit_bounding_set(kept) < 0 || setgroups(user->group_count, user->groups) < 0 ||
        setresgid(user->gid, user->gid, user->gid) < 0 ||
        setresuid(user->uid, user->uid, user->uid) < 0)
        return -1;
    /* A change of ids resets this to the host's fs.suid_dumpable. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -1;
    return limit_capabilities(kept);
}
