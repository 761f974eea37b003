#include "cli/launcher.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/signals.h"
#include "base/text.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAUNCHER_NAME "hutch-launcher"

static const char *const PASSED_ON[] = {"HUTCH_STORAGE=",
                                        "HUTCH_IDLE=",
                                        "HUTCH_DOOR=",
                                        "HUTCH_RUNSC=",
                                        "HUTCH_QEMU=",
                                        "HUTCH_TEMPLATES=",
                                        "XDG_RUNTIME_DIR=",
                                        "ASAN_OPTIONS=",
                                        "UBSAN_OPTIONS=",
                                        "KUBERNETES_SERVICE_HOST=",
                                        "KUBERNETES_SERVICE_PORT="};

struct launch {
    char path[PATH_MAX];
    char *argv[4];
    char *environment[ARRAY_LEN(PASSED_ON) + 1];
};

int launcher_find(char path[PATH_MAX], struct err *e)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return err_sys(e, "cannot find hutch's own executable");
    *strrchr(self, '/') = '\0';
    static const char *const places[] = {".", HUTCH_HELPER_DIR};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *candidate = mem_format("%s/%s/" LAUNCHER_NAME, self, places[i]);
        if (realpath(candidate, path) && access(path, X_OK) == 0)
            return 0;
    }
    err_set(e, &ERR_NOT_FOUND, LAUNCHER_NAME " is neither in %s nor in %s/%s", self, self,
            HUTCH_HELPER_DIR);
    return err_remedy(e, "Install hutch with `make install`, or link to it instead of copying it.");
}

static int prepare(const struct home *home, bool detach, struct launch *out, struct err *e)
{
    *out = (struct launch){.argv = {out->path, (char *)home->path, detach ? "--detach" : NULL}};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(PASSED_ON); i++) {
        char **entry = environ;
        while (*entry && !text_starts_with(*entry, PASSED_ON[i]))
            entry++;
        if (*entry)
            out->environment[count++] = *entry;
    }
    return launcher_find(out->path, e);
}

static void reset_signals(void)
{
    signals_restore_defaults();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static int keep_only_ready_pipe(int ready_fd)
{
    /* dup2() onto the same number would leave it close-on-exec. */
    if (dup2(ready_fd, LAUNCHER_READY_FD) < 0 || fcntl(LAUNCHER_READY_FD, F_SETFD, 0) < 0)
        return -1;
    int null_fd = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (null_fd < 0 || dup2(null_fd, fd) < 0)
            return -1;
    fd_close_others(&(int){LAUNCHER_READY_FD}, 1);
    return 0;
}

/* The second fork leaves a process that is not our child and can never gain a terminal. */
__attribute__((noreturn)) static void become_launcher(const struct launch *launch, int ready_fd)
{
    reset_signals();
    pid_t pid = setsid() < 0 ? -1 : fork();
    if (pid > 0)
        _exit(0);
    if (pid == 0 && chdir("/") == 0 && keep_only_ready_pipe(ready_fd) == 0) {
        ready_fd = LAUNCHER_READY_FD;
        execve(launch->path, launch->argv, launch->environment);
    }
    struct err e = {0};
    err_sys(&e, "cannot start %s", launch->path);
    AUTO_BUF struct buf message = {.max = KIB(2)};
    msg_put_err(&message, &e);
    fd_write_all(ready_fd, message.data, message.len);
    _exit(1);
}

static int read_verdict(int ready_fd, struct err *e)
{
    AUTO_BUF struct buf message = {.max = KIB(4)};
    while (fd_read_into(ready_fd, &message, KIB(1)) > 0) {
    }
    return msg_get_err(buf_slice(&message), e);
}

int launcher_start(const struct home *home, struct err *e)
{
    struct launch launch;
    int ends[2];
    if (prepare(home, true, &launch, e) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "cannot start the daemon");
    AUTO_FD int read_fd = ends[0], write_fd = ends[1];
    pid_t child = fork();
    if (child < 0)
        return err_sys(e, "cannot start the daemon");
    if (child == 0)
        become_launcher(&launch, write_fd);
    fd_drop(&write_fd);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return read_verdict(read_fd, e);
}

int launcher_exec(const struct home *home, int listeners_fd, struct err *e)
{
    struct launch launch;
    if (prepare(home, false, &launch, e) < 0)
        return -1;
    reset_signals();
    if (fd_arrange(&listeners_fd, 1, DAEMON_LISTEN_FD) < 0)
        return err_sys(e, "cannot start %s", launch.path);
    fd_close_others(&(int){DAEMON_LISTEN_FD}, 1);
    execve(launch.path, launch.argv, launch.environment);
    return err_sys(e, "cannot start %s", launch.path);
}
