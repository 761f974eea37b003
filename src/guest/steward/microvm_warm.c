/* Work that a template does once, so that the boxes made from it need not, and share the result.
 * Nothing of the image is run. */
#include "guest/steward/microvm.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/usage.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_FILE = 8 * 1024 * 1024, QUIET_US = 50000 };

static const int64_t QUIET_PATIENCE = SECONDS(3);

/* What nearly every command needs. A name that is missing is remembered as missing. */
static const char *const FILES[] = {
    "etc/passwd",
    "etc/group",
    "etc/nsswitch.conf",
    "etc/ld.so.cache",
    "etc/ld.so.preload",
    "lib64/ld-linux-x86-64.so.2",
    "lib64/libc.so.6",
    "lib/x86_64-linux-gnu/libc.so.6",
    "lib/x86_64-linux-gnu/libm.so.6",
    "lib/x86_64-linux-gnu/libtinfo.so.6",
    "lib/ld-musl-x86_64.so.1",
    "usr/lib/locale/locale-archive",
    "usr/lib/locale/C.utf8/LC_CTYPE",
    "workspace",
    "home/user",
    "out",
    "tmp",
};
static const char *const PROGRAMS[] = {"sh", "bash", "env", "true", "echo", "cat", "ls", "python3"};
static const char *const PROGRAM_DIRS[] = {"usr/local/sbin", "usr/local/bin", "usr/sbin",
                                           "usr/bin",        "sbin",          "bin"};

static void read_in(int root_fd, const char *path)
{
    struct open_how how = {
        .flags = O_RDONLY | O_NONBLOCK | O_NOATIME | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS,
    };
    AUTO_FD int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_size > LARGEST_FILE)
        return;
    char bytes[KIB(16)];
    while (read(fd, bytes, sizeof bytes) > 0)
        continue;
}

/* The guest has been started, but may not have finished starting. */
static void await_quiet(void)
{
    uint64_t before = 0, now = 1;
    for (int64_t give_up = clock_steady_ms() + QUIET_PATIENCE;
         now != before && clock_steady_ms() < give_up; usleep(QUIET_US)) {
        before = now;
        usage_read(AT_FDCWD, VM_CGROUP "/cpu.stat", "usage_usec", &now);
    }
}

void vm_warm_up(void)
{
    AUTO_FD int root_fd = dir_open(AT_FDCWD, VM_ROOT);
    for (size_t i = 0; i < ARRAY_LEN(FILES); i++)
        read_in(root_fd, FILES[i]);
    for (size_t i = 0; i < ARRAY_LEN(PROGRAMS); i++)
        for (size_t k = 0; k < ARRAY_LEN(PROGRAM_DIRS); k++) {
            AUTO_FREE char *path = mem_format("%s/%s", PROGRAM_DIRS[k], PROGRAMS[i]);
            read_in(root_fd, path);
        }
    await_quiet();
}
