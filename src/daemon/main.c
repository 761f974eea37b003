/* hutchd: boxes' life cycle, their record and the API. The launcher starts it, as
 * `hutchd HOME PRINCIPAL UID IDLE_MS [--detach]`, with the descriptors in wire/launcher.h. */
#include "base/fd.h"
#include "base/home.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/text.h"
#include "daemon/api/mcp/forks.h"
#include "daemon/api/native/native.h"
#include "daemon/api/ports.h"
#include "daemon/api/server.h"
#include "daemon/core/core.h"
#include "daemon/core/spares.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_IDLE_MS = 1000 }; /* so that whoever started us has time to connect */

static uid_t owner;
static uint64_t idle_ms;

static int drop_rights(uid_t id, struct err *e)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    if (id != geteuid() &&
        (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0))
        return err_sys(e, "give up root");
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return err_sys(e, "give up capabilities");
    return 0;
}

static struct {
    struct task task, leaver;
    struct listener boxes, gate, requests, keys;
    bool serving;
} overseer;

static void leave_if_idle(void *unused)
{
    (void)unused;
    if (LIST_EMPTY(&live_boxes) && !server_is_busy() && !ports_are_in_use())
        loop_stop();
}

/* Clients wait in the backlog until the old boxes are adopted, and so never see them half there. */
static void oversee(void *unused)
{
    (void)unused;
    uint64_t wait = overseer.serving ? idle_ms : max_u64(idle_ms, FIRST_IDLE_MS);
    if (!overseer.serving && !core_is_starting()) {
        overseer.serving = true;
        listener_drop(&overseer.gate);
        mcp_watch_forks();
        server_start(DAEMON_API_FD, owner);
    }
    if (idle_ms)
        task_wake_in(&overseer.leaver, (int64_t)wait);
}

static void stop_on_signal(evutil_socket_t number, short what, void *unused)
{
    (void)number, (void)what, (void)unused;
    loop_stop();
}

/* As the next daemon would start, but with the same sockets, so that no client finds none. */
static int start_afresh(char **argv)
{
    int listeners = ports_bequeath();
    if (listeners < 0)
        listeners = open("/dev/null", O_RDWR);
    if (fd_arrange(&listeners, 1, DAEMON_LISTEN_FD) == 0) {
        fd_close_others(
            (const int[]){DAEMON_LISTEN_FD, DAEMON_API_FD, DAEMON_LAUNCHER_FD, DAEMON_LOCK_FD}, 4);
        execv("/proc/self/exe", argv);
    }
    log_line("cannot start afresh: %m");
    return 125;
}

static int run(char **argv)
{
    static const int stopping[] = {SIGTERM, SIGINT, SIGHUP};
    static struct event *handlers[ARRAY_LEN(stopping)];
    for (size_t i = 0; i < ARRAY_LEN(stopping); i++) {
        handlers[i] = evsignal_new(loop_base(), stopping[i], stop_on_signal, NULL);
        event_add(handlers[i], NULL);
    }
    task_init(&overseer.task, oversee, NULL);
    task_init(&overseer.leaver, leave_if_idle, NULL);
    bell_listen(&live_boxes_changed, &overseer.boxes, &overseer.task);
    bell_listen(&gate_changed, &overseer.gate, &overseer.task);
    bell_listen(&server_activity, &overseer.requests, &overseer.task);
    bell_listen(&keys_changed, &overseer.keys, &overseer.task);
    task_wake(&overseer.task);
    api_note_start();
    loop_run();
    /* Leaving is no different from crashing: the next daemon carries on from the store. */
    struct err e;
    int committed = core_commit(&e);
    spares_finish();
    if (committed < 0)
        return 125;
    return backends_need_new_daemon() ? start_afresh(argv) : 0;
}

int main(int argc, char **argv)
{
    uint64_t id;
    bool detached = argc == 6 && strcmp(argv[5], "--detach") == 0;
    if ((argc != 5 && !detached) || !text_is_utf8(slice_str(argv[2])) ||
        !slice_to_u64(slice_str(argv[3]), &id) || !slice_to_u64(slice_str(argv[4]), &idle_ms)) {
        fputs("hutch starts this program itself; `hutch serve` runs it in the foreground.\n",
              stderr);
        return 125;
    }
    struct ucred launcher;
    owner = socket_peer(DAEMON_LAUNCHER_FD, &launcher) == 0 ? launcher.uid : geteuid();
    prctl(PR_SET_NAME, "hutchd", 0, 0, 0);
    owner_principal = argv[2];
    umask(077);
    /* Its memory holds secrets. Unlike 0, a limit of 1 also stops a dump that would be piped. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Stream buffers come and go all the time; mapping each one afresh would cost more than the
     * copying. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB(4));
    mallopt(M_TRIM_THRESHOLD, (int)MIB(8));
    struct err e;
    if (drop_rights((uid_t)id, &e) < 0 || core_start(DAEMON_LAUNCHER_FD, &e) < 0 ||
        (!detached && ports_inherit(DAEMON_LISTEN_FD, &e) < 0)) {
        AUTO_BUF struct buf m = {.max = KIB(2)};
        msg_put_err(&m, &e);
        if (!detached || fd_write_all(LAUNCHER_READY_FD, m.data, m.len) < 0)
            log_failure(&e);
        return 125;
    }
    close(detached ? LAUNCHER_READY_FD : DAEMON_LISTEN_FD);
    ports_reopen();
    if (!detached) {
        idle_ms = 0;
        log_line("serving %s/" HOME_API_SOCKET, argv[1]);
    }
    return run(argv);
}
