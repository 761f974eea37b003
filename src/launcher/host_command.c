#include "launcher/host_command.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT_OF_STDERR = 64 * 1024, LONGEST_COMPLAINT = 200 };
enum ending { ENDED, TOO_SLOW, TOO_MUCH };

struct child {
    pid_t pid;
    int out_fd, err_fd;
    struct buf *output;
    struct buf said;
};

static void child_free(struct child *child)
{
    fd_drop(&child->out_fd);
    fd_drop(&child->err_fd);
    buf_free(&child->said);
}

/* Returns an error number. */
static int spawn(const struct host_command *command, const int standard[3], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawn(pid, command->argv[0], &actions, &attributes, command->argv,
                              command->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int open_pipe(int *reader, int *writer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return fd_set_nonblocking(*reader);
}

static int start(const struct host_command *command, struct child *child)
{
    /* A file in memory, so that a command which never reads it cannot stall us. */
    AUTO_FD int input = memfd_create("stdin", MFD_CLOEXEC);
    AUTO_FD int out = child->output ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC), err = -1;
    if (input < 0 || fd_write_all(input, command->input.ptr, command->input.len) < 0 ||
        lseek(input, 0, SEEK_SET) < 0 || open_pipe(&child->err_fd, &err) < 0 ||
        (child->output && open_pipe(&child->out_fd, &out) < 0))
        return -1;
    errno = spawn(command, (const int[]){input, out, err}, &child->pid);
    return errno ? -1 : 0;
}

/* Takes what the pipe holds now. False if that does not fit. */
static bool drain(int *fd, struct buf *into)
{
    uint8_t chunk[4096];
    ssize_t n = -1;
    while (*fd >= 0 && (n = read(*fd, chunk, sizeof chunk)) > 0)
        if (!buf_append(into, chunk, (size_t)n))
            return false;
    if (n == 0)
        fd_drop(fd);
    return true;
}

/* Its end counts, and not that of its pipes, which an agent that it started may hold for days. */
static enum ending await(struct child *child, int64_t patience_ms)
{
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, child->pid, 0);
    for (int64_t give_up = clock_steady_ms() + patience_ms, left;
         (left = give_up - clock_steady_ms()) > 0;) {
        struct pollfd watched[] = {
            {process, POLLIN, 0}, {child->out_fd, POLLIN, 0}, {child->err_fd, POLLIN, 0}};
        poll(watched, ARRAY_LEN(watched), (int)left);
        if (!drain(&child->out_fd, child->output))
            return TOO_MUCH;
        if (child->said.len > KEPT_OF_STDERR)
            buf_consume(&child->said, child->said.len - KEPT_OF_STDERR);
        drain(&child->err_fd, &child->said);
        if (watched[0].revents)
            return ENDED;
    }
    return TOO_SLOW;
}

/* Line by line, since text is one line, and a command may print more than its secret. */
static bool quotes(struct slice text, struct slice secret)
{
    for (struct slice line; text.len && secret.len;) {
        slice_split(&secret, '\n', &line);
        line.len -= line.len && line.ptr[line.len - 1] == '\r';
        if (line.len && memmem(text.ptr, text.len, line.ptr, line.len))
            return true;
    }
    return false;
}

static char *complaint(const struct child *child, struct slice input)
{
    struct slice last = {0};
    for (struct slice rest = buf_slice(&child->said), line; rest.len;) {
        slice_split(&rest, '\n', &line);
        last = line.len ? line : last;
    }
    if (quotes(last, input) || (child->output && quotes(last, buf_slice(child->output))))
        return mem_strdup("; its message is withheld, since it holds the secret");
    if (last.len == 0)
        return mem_strdup("");
    return mem_format(": %.*s", (int)min_u64(last.len, LONGEST_COMPLAINT), (const char *)last.ptr);
}

int host_command_run(const struct host_command *command, struct buf *output, struct err *e)
{
    const char *name = command->argv[0];
    __attribute__((cleanup(child_free))) struct child child = {
        .out_fd = -1, .err_fd = -1, .output = output, .said = {.max = MIB(2)}};
    if (start(command, &child) < 0) {
        err_set(e, &ERR_INVALID, "cannot run %s: %m", name);
        return err_remedy(e, "Name a program, or a script that starts with #!.");
    }
    enum ending ending = await(&child, command->patience_ms);
    kill(-child.pid, SIGKILL);
    int status = 0;
    waitpid(child.pid, &status, 0);
    if (output)
        output->len = text_without_line_end(buf_slice(output)).len;
    if (ending == ENDED && status == 0)
        return 0;
    AUTO_FREE char *said = complaint(&child, command->input);
    if (ending == TOO_SLOW)
        err_set(e, &ERR_INVALID, "%s did not end within %s%s", name,
                units_duration(command->patience_ms).text, said);
    else if (ending == TOO_MUCH)
        err_set(e, &ERR_INVALID, "%s printed more than a secret can hold", name);
    else
        err_set(e, &ERR_INVALID, "%s ended with status %d%s", name,
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), said);
    return err_remedy(e, "Try it yourself, from / and with no terminal: it cannot ask anything.");
}
