/* A library that gvisor_mend.c has every dynamic program in a box load. It is linked against
 * nothing, and takes syscall() from whichever C library the program has. */
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);

int statx(int dir_fd, const char *path, int flags, unsigned mask, void *out)
{
    return (int)syscall(SYS_statx, dir_fd, path, flags & ~AT_NO_AUTOMOUNT, mask, out);
}

int fstatat(int dir_fd, const char *path, void *out, int flags)
{
    return (int)syscall(SYS_newfstatat, dir_fd, path, out, flags & ~AT_NO_AUTOMOUNT);
}

int fstatat64(int dir_fd, const char *path, void *out, int flags) __attribute__((alias("fstatat")));

/* The same gVisor reads `last` as signed, so no GLib program could start another. */
int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last > __INT_MAX__ ? __INT_MAX__ : last, flags);
}

/* AddressSanitizer would refuse to run behind any other library. */
const char *__asan_default_options(void) // NOLINT(bugprone-reserved-identifier,cert-*)
{
    return "verify_asan_link_order=0";
}
