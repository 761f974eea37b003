#include "launcher/tool.h"

#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char *tool_find(const char *name)
{
    static const char *const places[] = {"/usr/sbin", "/usr/bin", "/sbin", "/bin"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        char *path = mem_format("%s/%s", places[i], name);
        if (access(path, X_OK) == 0)
            return path;
        mem_drop(&path);
    }
    return NULL;
}

int tool_run(const char *const *argv, const char *variable, struct err *e)
{
    AUTO_FREE char *path = tool_find(argv[0]);
    if (!path)
        return err_set(e, &ERR_UNSUPPORTED, "%s is not installed", argv[0]);
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return err_sys(e, "run %s", argv[0]);
    AUTO_FD int reader = output[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    pid_t pid;
    int failure = posix_spawn(&pid, path, &actions, NULL, (char *const *)argv,
                              (char *const[]){(char *)variable, NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    if (failure)
        return err_set(e, &ERR_UNSUPPORTED, "cannot run %s: %s", path, strerror(failure));
    AUTO_BUF struct buf said = {.max = KIB(64)};
    while (fd_read_into(reader, &said, KIB(4)) > 0)
        continue;
    fd_drop(&reader);
    int status;
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        return err_set(e, &ERR_UNSUPPORTED, "%s failed: %s", argv[0], buf_str(&said));
    return 0;
}

void tool_exec_own(char *const *argv)
{
    tool_exec_own_with(argv, NULL);
}

void tool_exec_own_with(char *const *argv, const char *prefix)
{
    char *environment[8] = {0}, **next = environment;
    for (char **entry = environ; *entry && next < environment + ARRAY_LEN(environment) - 1; entry++)
        if (strncmp(*entry, "ASAN_OPTIONS=", 13) == 0 ||
            strncmp(*entry, "UBSAN_OPTIONS=", 14) == 0 ||
            (prefix && strncmp(*entry, prefix, strlen(prefix)) == 0))
            *next++ = *entry;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(argv[0], argv, environment);
}
