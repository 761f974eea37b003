#include "pod/box.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "guest/brand.h"
#include "guest/steward/gvisor.h"
#include "launcher/syscall_filter.h"
#include "pod/furnish.h"
#include "pod/processes.h"
#include "walls/cull.h"
#include "walls/rights.h"
#include "wire/dns.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECCOMP_LEVEL = 3 }; /* the first with SCMP_ACT_KILL_PROCESS */

static struct buf image = {.max = POD_MAX_ENVIRONMENT};
static struct syscall_filters filters;
static bool under_gvisor, filtered;
static pid_t guest;
static int signal_fd = -1;
static struct watch child_changed;

/* The kubelet always adds the API server's address, and the runtime a name, a home and a terminal.
 * The guest has the box's user's own. */
static bool is_the_images(const char *entry)
{
    static const char *const added[] = {"KUBERNETES_SERVICE_",
                                        "KUBERNETES_PORT",
                                        "HOSTNAME=",
                                        "HOME=",
                                        "TERM=",
                                        "USER=",
                                        "LOGNAME=",
                                        "LD_PRELOAD="};
    for (size_t i = 0; i < ARRAY_LEN(added); i++)
        if (text_starts_with(entry, added[i]))
            return false;
    return entry[0] != '=' && strchr(entry, '=');
}

static void note_preloads(void)
{
    struct stat st;
    const char *own = getenv("LD_PRELOAD");
    bool needs_mending = fstatat(AT_FDCWD, "/", &st, AT_NO_AUTOMOUNT) < 0;
    AUTO_FREE char *entry =
        mem_format("LD_PRELOAD=%s%s%s", needs_mending ? FURNISH_MEND_LIBRARY : "",
                   needs_mending && own ? ":" : "", own ? own : "");
    if (needs_mending || own)
        msg_put_str(&image, LF_ENV, entry);
}

static int note_image(struct err *e)
{
    for (char **entry = environ; entry && *entry; entry++)
        if (is_the_images(*entry))
            msg_put_str(&image, LF_ENV, *entry);
    note_preloads();
    /* gVisor shows /proc/1/environ to the box all the same. */
    for (char **entry = environ; entry && *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof cwd) && strcmp(cwd, "/") != 0 && access(cwd, X_OK) == 0)
        msg_put_str(&image, PF_WORKDIR, cwd);
    if (clearenv() != 0 || chdir("/") < 0)
        return err_sys(e, "leave the image's environment");
    if (image.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "the image's variables are over %d bytes",
                       POD_MAX_ENVIRONMENT);
    return 0;
}

/* It has always claimed to be this build of Linux, and lately adds its name. */
static bool kernel_is_gvisor(void)
{
    struct utsname kernel;
    return uname(&kernel) == 0 && (strstr(kernel.version, "Sun Jan 10 15:06:54 PST 2016") ||
                                   strstr(kernel.release, "gvisor"));
}

/* The guest would only exit, with nobody to tell why. */
static int check_low_ports(struct err *e)
{
    struct sockaddr_in at = {AF_INET, htons(DNS_PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bind(fd, (struct sockaddr *)&at, sizeof at) == 0)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "the pod cannot answer DNS on its own port %d: %m", DNS_PORT);
    return err_remedy(e, "Use a runtime that honours net.ipv4.ip_unprivileged_port_start.");
}

int box_prepare(struct task *owner, struct err *e)
{
    /* The box has our uid, and only this keeps it from our memory and our descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return err_sys(e, "hide from the box");
    if (getuid() != GUEST_UID)
        return err_set(e, &ERR_UNSUPPORTED, "the cluster runs the pod as uid %u instead of %d",
                       getuid(), GUEST_UID);
    if (note_image(e) < 0)
        return -1;
    under_gvisor = kernel_is_gvisor();
    /* A first process gets no signal that it neither blocks nor handles. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    if ((signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return err_sys(e, "wait for the guest");
    watch_init(&child_changed, signal_fd, EV_READ, owner);
    watch_enable(&child_changed, true);
    /* gVisor loads the filter, but fails the tests by which libseccomp would learn that. */
    seccomp_api_set(SECCOMP_LEVEL);
    return check_low_ports(e) < 0 ? -1 : syscall_filters_build(&filters, e);
}

bool box_is_under_gvisor(void)
{
    return under_gvisor;
}

static int limit_resources(void)
{
    /* A core limit of exactly 1 also keeps the kernel from piping a dump to the node's handler. */
    if (rights_lower_limit(RLIMIT_CORE, 1, 1) < 0 ||
        rights_lower_limit(RLIMIT_NOFILE, 65536, RLIM_INFINITY) < 0)
        return -1;
    return under_gvisor ? setrlimit(RLIMIT_RSS, &(struct rlimit){BRAND_CEILING, BRAND_CEILING}) : 0;
}

/* Reports whether our filter is loaded and then, unless the exec closes the pipe, an error. */
__attribute__((noreturn)) static void become_guest(const int channels[2], int report_fd)
{
    static char program[] = GUEST_RUNTIME_DIR "/guest";
    struct err e;
    AUTO_BUF struct buf report = {.max = KIB(2)};
    msg_put_u64(&report, PF_FILTERED, syscall_filters_load(&filters, false, &e) == 0);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int fds[] = {nothing, nothing, nothing, channels[0], channels[1]};
    report_fd = fcntl(report_fd, F_DUPFD_CLOEXEC, GUEST_DOOR_FD + 1);
    if (setsid() >= 0 && limit_resources() == 0 && fd_arrange(fds, ARRAY_LEN(fds), 0) == 0 &&
        fd_flush(report_fd, &report) == 0)
        execve(program, (char *const[]){program, POD_GUEST_OPTION, NULL}, (char *const[]){NULL});
    err_sys(&e, "start the guest");
    msg_put_err(&report, &e);
    fd_flush(report_fd, &report);
    _exit(EXIT_FAILURE);
}

int box_start(int channels[2], struct err *e)
{
    int control[2], door[2], ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, door) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0 || (guest = fork()) < 0)
        return err_sys(e, "start the guest");
    if (guest == 0)
        become_guest((const int[]){control[1], door[1]}, ends[1]);
    close(control[1]);
    close(door[1]);
    close(ends[1]);
    channels[0] = control[0];
    channels[1] = door[0];
    AUTO_BUF struct buf report = {.max = KIB(4)};
    while (fd_read_into(ends[0], &report, report.max) > 0)
        continue;
    close(ends[0]);
    filtered = msg_get_u64(buf_slice(&report), PF_FILTERED, 0);
    return msg_get_err(buf_slice(&report), e);
}

pid_t box_guest(void)
{
    return guest;
}

void box_describe(struct buf *message)
{
    msg_put_u64(message, PF_GVISOR, under_gvisor);
    msg_put_u64(message, PF_FILTERED, filtered);
    buf_append(message, image.data, image.len);
}

int box_check(struct err *e)
{
    struct signalfd_siginfo pending[2];
    if (!child_changed.ready)
        return 0;
    child_changed.ready = false;
    (void)!read(signal_fd, pending, sizeof pending);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != guest)
            continue;
        if (WIFSIGNALED(status))
            return err_set(e, &ERR_INTERNAL, "the box's guest was killed by signal %d",
                           WTERMSIG(status));
        if (WIFEXITED(status))
            return err_set(e, &ERR_INTERNAL, "the box's guest exited with status %d",
                           WEXITSTATUS(status));
        if (!processes_are_stopped())
            kill(guest, SIGCONT);
    }
    return 0;
}

/* One call stops even a fork bomb, which would starve a walk of /proc. */
static void kill_all_but_guest(void)
{
    kill(-1, SIGSTOP);
    AUTO_CENSUS struct census census = census_take();
    for (size_t i = 0; i < census.count; i++)
        if (census.processes[i].pid != guest)
            kill(census.processes[i].pid, SIGKILL);
    if (!processes_are_stopped())
        kill(-1, SIGCONT);
}

void box_kill_tree(uint64_t pid)
{
    AUTO_FD int proc_fd = under_gvisor ? dir_open(AT_FDCWD, "/proc") : -1;
    if (under_gvisor)
        gvisor_kill_tree(proc_fd, pid);
    else if (pid == 1)
        kill_all_but_guest();
    else
        cull(guest, pid);
}
