#include "guest/plumbing.h"

#include "base/fd.h"
#include "guest/launch.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

/* Opening /dev/stdout and the like checks the pipe's own mode, whoever the user is. gVisor lets
 * nobody change that, so there the launch's user makes it. */
static int make_pipe(const struct parcel *launch, int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    struct slice named = msg_get(buf_slice(&launch->message), LAUNCH_USER);
    struct user user;
    if (fchmod(ends[0], 0666) == 0 || geteuid() != 0 || named.len != sizeof user)
        return 0;
    fd_drop(&ends[0]);
    fd_drop(&ends[1]);
    memcpy(&user, named.ptr, sizeof user);
    int status = seteuid(user.uid) < 0 ? -1 : pipe2(ends, O_CLOEXEC);
    if (seteuid(0) < 0)
        abort();
    return status;
}

int plumbing_add_pipe(struct parcel *launch, bool command_reads)
{
    int ends[2];
    if (make_pipe(launch, ends) < 0)
        return -1;
    AUTO_FD int ours = ends[command_reads ? 1 : 0];
    if (parcel_add_fd(launch, ends[command_reads ? 0 : 1]) < 0 ||
        fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    return fd_take(&ours);
}

int plumbing_make_pipes(struct plumbing *p, struct parcel *launch, bool with_stdin)
{
    if (with_stdin)
        p->input = plumbing_add_pipe(launch, true);
    else /* the guest's own stdin is /dev/null, whatever has become of /dev since */
        parcel_add_fd(launch, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    if (with_stdin ? p->input < 0 : launch->fd_count == 0)
        return -1;
    for (size_t i = 0; i < 2; i++) {
        p->output[i] = plumbing_add_pipe(launch, false);
        if (p->output[i] < 0)
            return -1;
    }
    return 0;
}

int plumbing_open_terminal(int *slave)
{
    AUTO_FD int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    char path[32];
    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, path, sizeof path) != 0)
        return -1;
    *slave = open(path, O_RDWR | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
    return *slave < 0 ? -1 : fd_take(&master);
}

int plumbing_make_terminal(struct plumbing *p, struct parcel *launch, struct winsize size,
                           uid_t owner)
{
    struct termios modes;
    p->output[0] = plumbing_open_terminal(&p->terminal);
    if (p->output[0] < 0 || tcgetattr(p->terminal, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    if (tcsetattr(p->terminal, TCSANOW, &modes) < 0 || ioctl(p->terminal, TIOCSWINSZ, &size) < 0 ||
        fchown(p->terminal, owner, (gid_t)-1) < 0)
        return -1;
    for (int i = 0; i < 3; i++)
        if (parcel_add_fd(launch, fcntl(p->terminal, F_DUPFD_CLOEXEC, 0)) < 0)
            return -1;
    p->input = fcntl(p->output[0], F_DUPFD_CLOEXEC, 0);
    return p->input < 0 ? -1 : 0;
}

void plumbing_close(struct plumbing *p)
{
    fd_drop(&p->input);
    fd_drop(&p->output[0]);
    fd_drop(&p->output[1]);
    fd_drop(&p->terminal);
}
