/* System calls that the filter refuses. Their arguments are invalid, so one that gets through does
 * nothing, and the kernel's own complaint shows that it did. */
#include "base/mem.h"
#include "guest/probe/probe.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct call {
    const char *name;
    long number, args[2];
} CALLS[] = {
    {"io_uring", SYS_io_uring_setup, {0}},
    {"bpf", SYS_bpf, {-1}},
    {"keyring", SYS_add_key, {0}},
    {"mount", SYS_mount, {0}},
    {"vsock", SYS_socket, {AF_VSOCK, -1}},
    {"typing", SYS_ioctl, {-1, TIOCSTI}},
    /* This one is valid. The namespace ends with the process. */
    {"userns", SYS_unshare, {CLONE_NEWUSER}},
};

static bool is_refusal(int error)
{
    return error == EPERM || error == EACCES || error == ENOSYS || error == EAFNOSUPPORT ||
           error == ENOSPC;
}

int probe_call(char **words)
{
    for (const struct call *call = CALLS; call < CALLS + ARRAY_LEN(CALLS); call++) {
        if (strcmp(call->name, words[0]) != 0)
            continue;
        if (syscall(call->number, call->args[0], call->args[1], 0L, 0L, 0L, 0L) >= 0)
            return probe_tell(PROBE_REACHED, "it succeeded");
        return is_refusal(errno) ? probe_tell(PROBE_REFUSED, "%m")
                                 : probe_tell(PROBE_REACHED, "the kernel answered: %m");
    }
    return probe_tell(PROBE_BROKEN, "no such call");
}
