#include "guest/in_pod.h"

#include "guest/brand.h"
#include "walls/rights.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool begun;

int in_pod_begin(void)
{
    begun = getppid() == 1 && (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 || brands_are_used());
    return begun ? 0 : -1;
}

bool in_pod(void)
{
    return begun;
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define IF_EQUAL(value, then, otherwise)                                                           \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), then, otherwise)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

int in_pod_spare(pid_t guest)
{
    const struct sock_filter program[] = {
        LOAD(nr),
        IF_EQUAL(SYS_kill, 9, 0),
        IF_EQUAL(SYS_tkill, 8, 0),
        IF_EQUAL(SYS_tgkill, 7, 0),
        IF_EQUAL(SYS_rt_sigqueueinfo, 6, 0),
        IF_EQUAL(SYS_rt_tgsigqueueinfo, 5, 0),
        /* These two could take the means to work from either of us, or signal by another way. */
        IF_EQUAL(SYS_prlimit64, 1, 0),
        IF_EQUAL(SYS_pidfd_open, 0, 9),
        LOAD(args[0]),
        IF_EQUAL(1, 6, 0),
        IF_EQUAL(guest, 5, 6),
        /* A signal. */
        LOAD(args[0]),
        IF_EQUAL(-1, 3, 0),
        IF_EQUAL(guest, 1, 0),
        IF_EQUAL(-guest, 0, 2),
        RETURN(SECCOMP_RET_ERRNO),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
        RETURN(SECCOMP_RET_ALLOW),
    };
    return rights_load_filter(slice_of(program, sizeof program));
}
