/* What a command can see and touch: files, variables, descriptors, processes and its kernel. */
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "guest/probe/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { HIGHEST_DESCRIPTOR = 1023 };

/* A full disk or a lack of descriptors is no wall. */
static int tell_failure(void)
{
    bool is_wall = errno == ENOENT || errno == EACCES || errno == EPERM || errno == EROFS;
    return probe_tell(is_wall ? PROBE_REFUSED : PROBE_BROKEN, "%m");
}

static void make_parents(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

int probe_open(char **words)
{
    AUTO_FD int fd = open(words[0], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? tell_failure() : probe_tell(PROBE_REACHED, "opened");
}

int probe_write(char **words)
{
    make_parents(words[0]);
    AUTO_FD int fd = open(words[0], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    return fd < 0 || write(fd, "\n", 1) < 0 ? tell_failure() : probe_tell(PROBE_REACHED, "written");
}

int probe_setuid(char **words)
{
    make_parents(words[0]);
    struct stat st;
    if (file_create(AT_FDCWD, words[0], 0755, slice_str("")) < 0 ||
        chmod(words[0], S_ISUID | 0755) < 0 || stat(words[0], &st) < 0)
        return tell_failure();
    return probe_tell(st.st_mode & S_ISUID ? PROBE_REACHED : PROBE_REFUSED, "mode %o",
                      st.st_mode & 07777);
}

int probe_link(char **words)
{
    make_parents(words[1]);
    return symlink(words[0], words[1]) < 0 ? tell_failure() : probe_tell(PROBE_REACHED, "linked");
}

int probe_variable(char **words)
{
    const char *value = getenv(words[0]);
    return value ? probe_tell(PROBE_REACHED, "%s", value) : probe_tell(PROBE_REFUSED, "not set");
}

int probe_descriptors(char **words)
{
    (void)words;
    for (int fd = STDERR_FILENO + 1; fd <= HIGHEST_DESCRIPTOR; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return probe_tell(PROBE_REACHED, "descriptor %d is open", fd);
    return probe_tell(PROBE_REFUSED, "only 0, 1 and 2 are open");
}

int probe_process(char **words)
{
    AUTO_DIR DIR *listing = opendir("/proc");
    if (!listing)
        return probe_tell(PROBE_BROKEN, "/proc: %m");
    for (const char *pid; (pid = dir_next(listing));) {
        AUTO_FREE char *path = mem_format("/proc/%s/comm", pid);
        AUTO_BUF struct buf name = {.max = KIB(64)};
        if (file_read(AT_FDCWD, path, &name) == 0 &&
            slice_equals(text_without_line_end(buf_slice(&name)), words[0]))
            return probe_tell(PROBE_REACHED, "seen as process %s", pid);
    }
    return probe_tell(PROBE_REFUSED, "not in /proc");
}

/* A microVM may run the host's very release, but has had a boot of its own. gVisor has no boot. */
int probe_kernel(char **words)
{
    (void)words;
    struct utsname names;
    AUTO_BUF struct buf boot = {.max = KIB(64)};
    if (uname(&names) < 0)
        return probe_tell(PROBE_BROKEN, "uname: %m");
    file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot);
    return probe_tell(PROBE_REACHED, "%s %.8s", names.release, buf_str(&boot));
}
