#include "guest/program.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "guest/launch.h"
#include "guest/numb_terminal.h"
#include "guest/privilege.h"
#include "guest/supervisor.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 125, EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

/* A NULL-terminated list of pointers into the message. */
static char **collect(struct slice message, uint8_t tag)
{
    size_t count = 0;
    struct slice rest = message, value;
    while (msg_next(&rest, tag, &value))
        count++;
    char **list = mem_zalloc((count + 1) * sizeof *list);
    for (size_t i = 0; msg_next(&message, tag, &value); i++)
        list[i] = (char *)value.ptr;
    return list;
}

static void keep_last_of_each_name(char **env)
{
    size_t kept = 0;
    for (char **entry = env; *entry; entry++) {
        size_t prefix = strcspn(*entry, "=") + 1, at = 0;
        while (at < kept && strncmp(env[at], *entry, prefix) != 0)
            at++;
        env[at] = *entry;
        kept += at == kept;
    }
    env[kept] = NULL;
}

static int place_descriptors(const struct parcel *launch)
{
    for (int i = 0; i < 3; i++)
        if (dup2(launch->fds[i], i) < 0)
            return -1;
    if (!msg_has(buf_slice(&launch->message), LAUNCH_SHELL_FDS))
        return 0;
    return fd_arrange(launch->fds + 3, 2, LAUNCH_RESTORE_FD);
}

static int take_streams(const struct parcel *launch)
{
    int entered = numb_terminal_enter();
    if (entered < 0 || (!entered && setsid() < 0) || place_descriptors(launch) < 0)
        return -1;
    bool has_terminal = msg_get_u64(buf_slice(&launch->message), LAUNCH_TERMINAL, 0);
    return has_terminal && !entered ? ioctl(STDIN_FILENO, TIOCSCTTY, 0) : 0;
}

static int set_limits(struct slice message)
{
    struct rlimit files, processes;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_NPROC, &processes) < 0)
        return -1;
    files.rlim_cur = min_u64(msg_get_u64(message, LAUNCH_OPEN_FILES, 1024), files.rlim_max);
    uint64_t max_processes = msg_get_u64(message, LAUNCH_MAX_PROCESSES, 0);
    if (max_processes)
        processes.rlim_cur = processes.rlim_max = min_u64(max_processes, processes.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &files) < 0 ? -1 : setrlimit(RLIMIT_NPROC, &processes);
}

/* Returns REPORT_STARTED, or what went wrong with errno set. */
static enum report_kind prepare(const struct parcel *launch)
{
    struct slice message = buf_slice(&launch->message);
    struct user user;
    memcpy(&user, msg_get(message, LAUNCH_USER).ptr, sizeof user);
    uint64_t brand = msg_get_u64(message, LAUNCH_BRAND, 0);
    if ((brand && brand_take(brand, getppid()) < 0) || take_streams(launch) < 0)
        return REPORT_BAD_SETUP;
    bool cwd_is_inherited = msg_has(message, LAUNCH_CWD_FD);
    if (cwd_is_inherited && fchdir(launch->fds[3]) < 0)
        return REPORT_BAD_CWD;
    /* In this order: a user who is over the process limit at the change of ids cannot exec. */
    if (privilege_become(&user) < 0 || set_limits(message) < 0)
        return REPORT_BAD_SETUP;
    if (!cwd_is_inherited && chdir((const char *)msg_get(message, LAUNCH_CWD).ptr) < 0 &&
        !msg_has(message, LAUNCH_CWD_OPTIONAL))
        return REPORT_BAD_CWD;
    return REPORT_STARTED;
}

static int explain_failed_exec(const char *program)
{
    int errnum = errno;
    const char *why = strerrordesc_np(errnum);
    if (errnum == E2BIG)
        why = "an argument or variable is over 128 KiB; pass it in a file or on stdin";
    else if (errnum == ENOENT && !strchr(program, '/'))
        why = "command not found";
    else if (errnum == ENOENT && access(program, F_OK) == 0)
        why = "its interpreter or loader is missing";
    char line[512];
    snprintf(line, sizeof line, "hutch: %.256s: %s\n", program, why);
    fd_write_all(STDERR_FILENO, line, strlen(line));
    return errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* Shares the supervisor's memory, so it allocates nothing. */
__attribute__((noreturn, noinline)) static void run_child(const struct parcel *launch, char **argv)
{
    enum report_kind outcome = prepare(launch);
    supervisor_report((struct report){.kind = outcome, .value = errno, .pid = getpid()});
    if (outcome != REPORT_STARTED)
        _exit(EXIT_NOT_STARTED);
    /* This fails only if the whole box is nicer already. */
    setpriority(PRIO_PROCESS, 0, (int)msg_get_u64(buf_slice(&launch->message), LAUNCH_NICENESS, 0));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct slice named = msg_get(buf_slice(&launch->message), LAUNCH_PROGRAM);
    const char *program = named.len ? (const char *)named.ptr : argv[0];
    execvp(program, argv);
    _exit(explain_failed_exec(program));
}

/* A function of its own, so that the child overwrites no variable that the parent needs. */
__attribute__((noinline)) static pid_t spawn(const struct parcel *launch, char **argv)
{
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        run_child(launch, argv); // NOLINT(clang-analyzer-unix.Vfork)
    return pid;
}

pid_t program_start(const struct parcel *launch)
{
    AUTO_FREE char **argv = collect(buf_slice(&launch->message), LAUNCH_ARG);
    AUTO_FREE char **env = collect(buf_slice(&launch->message), LAUNCH_ENV);
    keep_last_of_each_name(env);
    /* execvp() takes PATH from here. */
    char **own_env = environ;
    environ = env;
    pid_t pid = spawn(launch, argv);
    environ = own_env;
    return pid;
}
