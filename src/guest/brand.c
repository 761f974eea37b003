#include "guest/brand.h"

#include "base/buf.h"
#include "base/dir.h"
#include "walls/rights.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

enum { PID_BITS = 22 };

static const uint64_t FLOOR = BRAND_CEILING / 2;

bool brands_are_used(void)
{
    static struct rlimit own;
    if (!own.rlim_max)
        getrlimit(RLIMIT_RSS, &own);
    return own.rlim_max == BRAND_CEILING;
}

uint64_t brand_new(void)
{
    static uint64_t last;
    return brands_are_used() ? ++last : 0;
}

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define ARGUMENT(n) offsetof(struct seccomp_data, args[n])
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)

/* Linux keeps a namespace's first process from the signals of the others, and gVisor does not. */
static int spare_the_guest(void)
{
    static const struct sock_filter ignore_signals[] = {
        LOAD(offsetof(struct seccomp_data, nr)),
        IF_EQUAL(SYS_kill, 4, 0),
        IF_EQUAL(SYS_tkill, 3, 0),
        IF_EQUAL(SYS_tgkill, 2, 0),
        IF_EQUAL(SYS_rt_sigqueueinfo, 1, 0),
        IF_EQUAL(SYS_rt_tgsigqueueinfo, 0, 3),
        LOAD(ARGUMENT(0)),
        IF_EQUAL(1, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return rights_load_filter(slice_of(ignore_signals, sizeof ignore_signals));
}

int brand_take(uint64_t brand, pid_t supervisor)
{
    /* The box's own filter ends a process of any other architecture. */
    static const struct sock_filter ignore_changes[] = {
        LOAD(offsetof(struct seccomp_data, nr)),
        IF_EQUAL(SYS_setrlimit, 0, 2),
        LOAD(ARGUMENT(0)),
        IF_EQUAL(RLIMIT_RSS, 7, 8),
        IF_EQUAL(SYS_prlimit64, 0, 7),
        LOAD(ARGUMENT(1)),
        IF_EQUAL(RLIMIT_RSS, 0, 5),
        LOAD(ARGUMENT(2)), /* the new limit's address, in two halves */
        IF_EQUAL(0, 0, 2),
        LOAD(ARGUMENT(2) + 4),
        IF_EQUAL(0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    rlim_t value = FLOOR | brand << PID_BITS | (uint64_t)supervisor;
    if (setrlimit(RLIMIT_RSS, &(struct rlimit){value, value}) < 0 || spare_the_guest() < 0)
        return -1;
    return rights_load_filter(slice_of(ignore_changes, sizeof ignore_changes));
}

uint64_t brand_of(pid_t pid, pid_t *supervisor)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_RSS, NULL, &limit) < 0 || limit.rlim_max / FLOOR != 1)
        limit.rlim_max = FLOOR;
    if (supervisor)
        *supervisor = (pid_t)(limit.rlim_max % (1U << PID_BITS));
    return (limit.rlim_max - FLOOR) >> PID_BITS;
}

void brand_visit_all(int proc_fd, proctree_visitor *visit, void *context)
{
    AUTO_DIR DIR *processes = dir_list(proc_fd);
    uint64_t pid;
    for (const char *name; processes && (name = dir_next(processes));)
        if (slice_to_u64(slice_str(name), &pid) && pid > 1)
            visit((pid_t)pid, context);
}
