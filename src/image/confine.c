#include "image/confine.h"

#include "image/digest.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

/* Each applies only to files whose owners the user namespace maps. */
static uint32_t needed_capabilities(enum image_job job)
{
    switch (job) {
    case IMAGE_PULL:
        return 0;
    case IMAGE_EXPORT:
        return 1U << CAP_DAC_READ_SEARCH;
    case IMAGE_COLLECT:
        return 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER;
    case IMAGE_UNPACK:
    case IMAGE_IMPORT:
    case IMAGE_COMMIT:
        return 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_CHOWN | 1U << CAP_FSETID |
               1U << CAP_SETFCAP;
    }
    return 0;
}

static int keep_capabilities(uint32_t kept)
{
    for (unsigned capability = 0; capability < 64; capability++)
        if (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0 && errno != EINVAL)
            return -1;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {{.effective = kept, .permitted = kept}};
    return (int)syscall(SYS_capset, &header, data);
}

static int limit_memory(void)
{
#ifdef __SANITIZE_ADDRESS__
    /* It cannot run under such a limit, and its log is about to be out of reach. */
    __sanitizer_set_report_path("stderr");
    return 0;
#else
    const rlim_t most = (rlim_t)2 << 30;
    struct rlimit now;
    if (getrlimit(RLIMIT_DATA, &now) == 0 && now.rlim_max <= most)
        return 0;
    return setrlimit(RLIMIT_DATA, &(struct rlimit){most, most});
#endif
}

int confine_helper(enum image_job job, enum image_ids ids, struct err *e)
{
    /* These load files. */
    digest_bytes(slice_str(""));
    tzset();
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return err_sys(e, "shut the image helper in");
    if (ids == IMAGE_IDS_ROOT &&
        (setgroups(0, NULL) < 0 || setns(IMAGE_USERNS_FD, CLONE_NEWUSER) < 0 ||
         setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 || close(IMAGE_USERNS_FD) < 0))
        return err_sys(e, "enter the image helper's user namespace");
    /* A change of id clears the signal. */
    if (keep_capabilities(needed_capabilities(job)) < 0 || limit_memory() < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return err_sys(e, "give up the image helper's rights");
    return confine_helper_calls(job, e);
}
