/* Tries system calls and prints, for each, its name and "ok", "killed" or the error's number.
 *
 * `syscalls harmless` may run anywhere; `syscalls all` is for the inside of a box. Most arguments
 * are invalid, so a call that gets past the filter does nothing and fails in another way. */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NULL_FD = 50, I386_CALL = -1, I386_GETPID = 20, X32_BIT = 0x40000000 };

/* The kernel ignores these bits of an int argument, and a careless filter does not. */
#define HIGH_BITS (1L << 32)

static const struct call {
    const char *name;
    bool harmless;
    long number, args[3];
} calls[] = {
    {"getpid", true, SYS_getpid, {0}},
    {"fork", true, SYS_clone, {SIGCHLD}},
    {"inet_socket", true, SYS_socket, {AF_INET, SOCK_STREAM}},
    {"unix_socket", true, SYS_socket, {AF_UNIX, SOCK_STREAM}},
    {"route_netlink", true, SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
    {"clone3", true, SYS_clone3, {0}},
    {"unshare_user", true, SYS_unshare, {CLONE_NEWUSER}},
    {"clone_user", true, SYS_clone, {CLONE_NEWUSER | SIGCHLD}},
    {"setns", true, SYS_setns, {-1}},
    {"io_uring_setup", true, SYS_io_uring_setup, {0}},
    {"io_uring_enter", true, SYS_io_uring_enter, {-1}},
    {"bpf", true, SYS_bpf, {-1}},
    {"keyctl", true, SYS_keyctl, {-1}},
    {"add_key", true, SYS_add_key, {0}},
    {"request_key", true, SYS_request_key, {0}},
    {"perf_event_open", true, SYS_perf_event_open, {0}},
    {"userfaultfd", true, SYS_userfaultfd, {-1}},
    {"mount", true, SYS_mount, {0}},
    {"open_tree", true, SYS_open_tree, {-1}},
    {"terminal_injection", true, SYS_ioctl, {NULL_FD, TIOCSTI}},
    {"terminal_injection_high", true, SYS_ioctl, {NULL_FD, HIGH_BITS | TIOCSTI}},
    {"vsock_socket", false, SYS_socket, {AF_VSOCK, -1}},
    {"vsock_socket_high", false, SYS_socket, {HIGH_BITS | AF_VSOCK, -1}},
    {"crypto_socket", false, SYS_socket, {AF_ALG, -1}},
    {"packet_socket", false, SYS_socket, {AF_PACKET, -1}},
    {"tipc_socket", false, SYS_socket, {AF_TIPC, -1}},
    {"netfilter_netlink", false, SYS_socket, {AF_NETLINK, -1, NETLINK_NETFILTER}},
#ifdef __x86_64__
    {"foreign_i386", true, I386_CALL, {0}},
    {"foreign_x32", true, X32_BIT | SYS_getpid, {0}},
#endif
};

static int error_of(const struct call *call)
{
#ifdef __x86_64__
    if (call->number == I386_CALL) {
        int result = I386_GETPID;
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
        return result < 0 ? -result : 0;
    }
#endif
    const long *args = call->args;
    return syscall(call->number, args[0], args[1], args[2], 0L, 0L, 0L) < 0 ? errno : 0;
}

int main(int argc, char **argv)
{
    bool all = argc == 2 && strcmp(argv[1], "all") == 0;
    if (dup2(open("/dev/null", O_RDONLY), NULL_FD) < 0)
        return 1;
    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++) {
        if (!all && !calls[i].harmless)
            continue;
        pid_t child = fork();
        if (child == 0)
            _exit(error_of(&calls[i]));
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0)
            return 1;
        if (WIFSIGNALED(status))
            printf("%s killed\n", calls[i].name);
        else if (WEXITSTATUS(status))
            printf("%s %d\n", calls[i].name, WEXITSTATUS(status));
        else
            printf("%s ok\n", calls[i].name);
    }
    return 0;
}
