/* hutch-launcher: the only privileged part of hutch. wire/launcher.h says how it is started. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/units.h"
#include "launcher/host.h"
#include "launcher/ids.h"
#include "launcher/serve.h"
#include "launcher/tool.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const int64_t DEFAULT_IDLE = SECONDS(300);
static const int64_t LOCK_PATIENCE = SECONDS(30);

static struct host host;
static bool detached;

static void report(const struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    msg_put_err(&m, e);
    if (!detached || fd_write_all(LAUNCHER_READY_FD, m.data, m.len) < 0)
        log_failure(e);
}

/* Waits for a predecessor that is on its way out, but not for one that still answers. */
static int take_lock(struct err *e)
{
    AUTO_FD int lock = open(HOME_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int64_t give_up = clock_steady_ms() + LOCK_PATIENCE;
    while (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return err_sys(e, "lock %s/" HOME_LOCK, host.home.path);
        AUTO_FD int api = socket_connect(host.home.fd, HOME_API_SOCKET, SOCK_STREAM);
        if (api >= 0 || clock_steady_ms() > give_up) {
            err_set(e, &ERR_CONFLICT, "a daemon already runs in %s", host.home.path);
            return err_remedy(e, "Use that one, or end it with `hutch daemon stop`.");
        }
        usleep(2000);
    }
    return fd_take(&lock);
}

static char *principal_name(void)
{
    const struct passwd *owner = getpwuid(geteuid());
    return owner ? mem_strdup(owner->pw_name) : mem_format("uid-%u", geteuid());
}

static void exec_daemon(const int inherited[3], int64_t idle_ms)
{
    char *argv[] = {mem_format("%s/hutchd", host.program_dir),
                    host.home.path,
                    principal_name(),
                    mem_format("%u", host.privileged ? IDS_DAEMON : geteuid()),
                    mem_format("%lld", (long long)idle_ms),
                    detached ? "--detach" : NULL,
                    NULL};
    if (fd_arrange(inherited, 3, DAEMON_API_FD) == 0 && chdir(HOME_STATE) == 0)
        tool_exec_own(argv);
    struct err e;
    err_sys(&e, "start %s", argv[0]);
    err_remedy(&e, "Install hutch again: its programs must lie side by side.");
    report(&e);
    _exit(125);
}

static int start_daemon(int lock_fd, struct daemon_link *out, struct err *e)
{
    int64_t idle_ms = DEFAULT_IDLE;
    const char *idle = getenv("HUTCH_IDLE");
    if (idle && *idle && units_parse_duration("HUTCH_IDLE", idle, &idle_ms, e) < 0)
        return -1;
    if (host.privileged && lchown(HOME_STATE, IDS_DAEMON, IDS_DAEMON) < 0)
        return err_sys(e, "hand %s/" HOME_STATE " to the daemon", host.home.path);
    /* Clients take the API socket as the sign that both sockets are there. */
    out->clients_fd = socket_listen(host.home.fd, HOME_LAUNCHER_SOCKET, SOCK_SEQPACKET);
    AUTO_FD int api = socket_listen(host.home.fd, HOME_API_SOCKET, SOCK_STREAM);
    int pair[2];
    if (out->clients_fd < 0 || api < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return err_sys(e, "make the sockets in %s", host.home.path);
    AUTO_FD int daemon_end = pair[1];
    out->fd = pair[0];
    out->pid = fork();
    if (out->pid == 0)
        exec_daemon((const int[]){api, daemon_end, lock_fd}, idle_ms);
    return out->pid < 0 ? err_sys(e, "start the daemon") : 0;
}

static void set_up_process(void)
{
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t handled = serve_signals();
    sigprocmask(SIG_BLOCK, &handled, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    fd_close_others(&(int){LAUNCHER_READY_FD}, 1);
    /* Or the first file that we open would be passed on under that number. */
    if (fcntl(DAEMON_LISTEN_FD, F_GETFD) < 0)
        open("/dev/null", O_RDONLY);
}

static int run(const char *home_path, struct err *e)
{
    if (host_open(&host, home_path, e) < 0)
        return -1;
    if (detached && (dup2(host.log_fd, STDOUT_FILENO) < 0 || dup2(host.log_fd, STDERR_FILENO) < 0))
        return err_sys(e, "write to " HOME_LOG);
    int lock_fd = take_lock(e);
    if (lock_fd < 0)
        return detached && e->kind == &ERR_CONFLICT ? 0 : -1;
    /* Before the daemon is forked: this may move us, and we must be alone in our cgroup. */
    cgroup_home_find(&host.cgroups);
    struct daemon_link daemon = {0};
    if (start_daemon(lock_fd, &daemon, e) < 0 || host_prepare(&host, e) < 0)
        return -1;
    close(LAUNCHER_READY_FD);
    detached = false;
    int status = serve(&host, &daemon, e);
    host_tidy(&host);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--check-ids") == 0)
        return ids_check_subordinate();
    detached = argc == 3 && strcmp(argv[2], "--detach") == 0;
    if ((argc != 2 && !detached) || argv[1][0] == '-') {
        fputs("hutch starts this program itself; `hutch serve` runs it in the foreground.\n",
              stderr);
        return 125;
    }
    set_up_process();
    struct err e;
    int status = run(argv[1], &e);
    if (status < 0)
        report(&e);
    return status < 0 ? 125 : status;
}
